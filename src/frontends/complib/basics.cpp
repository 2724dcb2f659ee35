// Memory, messages, and a copy of each inline call.
#include <complib/comp_lib.h>

#include <algorithm>
#include <array>

#define ANYVERBS_NAME(name) #name,
const char* cl_status_text[CL_STATUS_COUNT] = {ANYVERBS_CL_STATUSES(ANYVERBS_NAME)};

// The names are the interface's.
// NOLINTBEGIN(bugprone-reserved-identifier)
void* __cl_malloc_ntrk(size_t bytes, boolean_t /*pageable*/) { return malloc(bytes); }
void* __cl_zalloc_ntrk(size_t bytes, boolean_t /*pageable*/) { return calloc(1, bytes); }
void __cl_free_ntrk(void* memory) { free(memory); }

void* __cl_malloc_trk(const char* /*file*/, int32_t /*line*/, size_t bytes, boolean_t pageable) {
  return __cl_malloc_ntrk(bytes, pageable);
}
void* __cl_zalloc_trk(const char* /*file*/, int32_t /*line*/, size_t bytes, boolean_t pageable) {
  return __cl_zalloc_ntrk(bytes, pageable);
}
void __cl_free_trk(void* memory) { __cl_free_ntrk(memory); }
// NOLINTEND(bugprone-reserved-identifier)

void cl_ntoh(char* to, const char* from, uint8_t size) {
  memmove(to, from, size);
  std::reverse(to, to + size);
}

void cl_msg_out(const char* format, ...) {
  std::array<char, 1024> text{};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  OutputDebugStringA(text.data());
}
