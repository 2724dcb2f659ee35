#pragma once

#include <vector>

#include "base/ip_header.h"

namespace anyverbs::table {

using anyverbs::IpHeader;

// The private data of a request.
std::vector<std::byte> behind(const IpHeader& header, std::span<const std::byte> programs_data);

}  // namespace anyverbs::table
