// Standing in for the C library's functions on paths.
//
// This is in every process that `anyverbs run` starts. A call on any other path must come out the
// same, take no lock, allocate nothing, and make no further system call.
#pragma once

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "descriptors.h"
#include "interpose/interpose.h"
#include "lookup.h"

namespace anyverbs::sysfs {

using interpose::failure;

template <class Real, class Ours>
auto serve(const char* absolute_path, const Real& real, const Ours& ours) {
  using Returned = decltype(real(absolute_path));
  const Place place = locate(absolute_path);
  if (place.error != 0) return failure<Returned>(place.error);
  return place.node ? static_cast<Returned>(ours(place)) : real(place.path.c_str());
}

// Answers a call on `path`: with ours(place) if there is a node there, or else with real(path).
template <class Real, class Ours>
auto route(const char* path, const Real& real, const Ours& ours) {
  if (may_be_ours(path) && !is_locating()) [[unlikely]] {
    return serve(path, real, ours);
  }
  return real(path);
}

// The same, for a path that may be relative to the descriptor `folder`. The kernel refuses one of
// ours as not a folder, so only then do we look at it. An absolute path makes it ignore `folder`.
template <class Real, class Ours>
auto route_at(int folder, const char* path, const Real& real, const Ours& ours) {
  using Returned = decltype(real(path));
  const Returned result = route(path, real, ours);
  if (result >= 0 || errno != ENOTDIR || folder == AT_FDCWD || path[0] == '/') return result;
  const std::optional<FolderPath> start = folder_of(folder);
  if (!start) return result;
  char* joined = nullptr;
  if (asprintf(&joined, "%s/%s", start->data(), path) < 0) return failure<Returned>(ENOMEM);
  const std::unique_ptr<char, void (*)(void*)> owner{joined, std::free};
  return serve(joined, real, ours);
}

}  // namespace anyverbs::sysfs
