// The pages of a chain of MDLs.
#pragma once

#include <ntddk.h>

#include <cstddef>

namespace anyverbs::ndk {

// Whether the chain has that many bytes, and they follow each other in its own address space.
bool covers(MDL* chain, std::size_t bytes);
std::size_t page_count(MDL& chain, std::size_t bytes);
// Null if the system has no room for the mapping.
std::byte* map(MDL& mdl);
// Gives the address in system space of each page.
NTSTATUS list_pages(MDL& chain, std::size_t bytes, std::byte** pages);

}  // namespace anyverbs::ndk
