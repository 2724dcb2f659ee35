// Structured exception handling costs nothing until there is a fault, and installs nothing in the
// process. GCC has no __try, so the one frame that needs it is written in assembly.
#include <bit>

#include "os/guarded_memory.h"
#include "os/memory_accesses.h"
#include "os/win32.h"

extern "C" {

[[gnu::used]] LONG anyverbs_is_memory_fault(const EXCEPTION_POINTERS* exception, void*) {
  const DWORD code = exception->ExceptionRecord->ExceptionCode;
  return code == EXCEPTION_ACCESS_VIOLATION || code == EXCEPTION_IN_PAGE_ERROR
             ? EXCEPTION_EXECUTE_HANDLER
             : EXCEPTION_CONTINUE_SEARCH;
}

// __try { access(first, second, third); return true; } __except (a memory fault) { return false; }
bool anyverbs_guarded_call(void* first, std::uint64_t second, std::uint64_t third,
                           void (*access)());
}

asm(R"(
  .text
  .globl anyverbs_guarded_call
  .def anyverbs_guarded_call; .scl 2; .type 32; .endef
  .seh_proc anyverbs_guarded_call
anyverbs_guarded_call:
  subq $40, %rsp
  .seh_stackalloc 40
  .seh_endprologue
.Lguarded_try:
  callq *%r9
  movl $1, %eax
.Lguarded_end:
  addq $40, %rsp
  retq
.Lguarded_except:
  xorl %eax, %eax
  addq $40, %rsp
  retq
  .seh_handler __C_specific_handler, @except
  .seh_handlerdata
  .long 1
  .rva .Lguarded_try, .Lguarded_end, anyverbs_is_memory_fault, .Lguarded_except
  .text
  .seh_endproc
)");

namespace anyverbs::os {
namespace {

// Pointers and integers of 64 bits travel in the same registers.
template <auto kAccess>
bool guarded(std::byte* first, auto second, auto third) {
  return anyverbs_guarded_call(first, std::bit_cast<std::uint64_t>(second),
                               std::bit_cast<std::uint64_t>(third),
                               reinterpret_cast<void (*)()>(kAccess));
}

}  // namespace

void guard_memory_accesses() {}

bool guarded_copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  return guarded<unguarded::copy>(to, from, bytes);
}

bool guarded_copy_tail_last(std::byte* to, const std::byte* from, std::size_t bytes) {
  return guarded<unguarded::copy_tail_last>(to, from, bytes);
}

bool guarded_call(void (*access)(void*), void* context) {
  return guarded<unguarded::call>(static_cast<std::byte*>(context), access, std::uint64_t{0});
}

bool guarded_fetch_add(std::byte* word, std::uint64_t addend, std::uint64_t& original) {
  return guarded<unguarded::fetch_add>(word, addend, &original);
}

bool guarded_compare_swap(std::byte* word, std::uint64_t expected, std::uint64_t desired,
                          std::uint64_t& original) {
  original = expected;
  return guarded<unguarded::compare_swap>(word, &original, desired);
}

}  // namespace anyverbs::os
