// A benchmark that cannot do its work gives no figure.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace anyverbs::bench {

inline void require(bool done, const char* what) {
  if (done) [[likely]]
    return;
  std::fprintf(stderr, "%s: %s failed (errno: %s)\n", program_invocation_short_name, what,
               std::strerror(errno));
  std::_Exit(EXIT_FAILURE);
}

template <class T>
T* made(T* object, const char* what) {
  require(object != nullptr, what);
  return object;
}

}  // namespace anyverbs::bench
