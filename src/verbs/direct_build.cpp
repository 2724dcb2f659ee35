#include "direct_build.h"

#include <anyverbs/direct/start.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace anyverbs::verbs {
namespace {

constexpr unsigned bit(DeviceKind kind) { return 1U << static_cast<unsigned>(kind); }

std::atomic<unsigned> built_for;
std::atomic<unsigned> listed;

// Not through the log, which may be off. The status is the loader's for a library that is unfit.
[[noreturn]] void refuse(const char* device, const char* cause) {
  std::fprintf(stderr, "anyverbs: this program was built with ANYVERBS_DIRECT=%s, but %s\n", device,
               cause);
  std::fflush(stderr);
  std::_Exit(127);
}

}  // namespace

bool may_list(DeviceKind kind) { return (built_for & ~bit(kind)) == 0; }

void note_listed(DeviceKind kind) { listed |= bit(kind); }

}  // namespace anyverbs::verbs

void anyverbs_private_direct(const char* device, unsigned layout) {
  using namespace anyverbs;
  using namespace anyverbs::verbs;
  if (layout != _ANYVERBS_DIRECT_LAYOUT) {
    refuse(device, "for another release of AnyVerbs: build it again with this one's headers");
  }
  const bool soft = std::string_view{device} == "soft";
  const unsigned kind = bit(soft ? DeviceKind::kSoft : DeviceKind::kNetDirect);
  if ((built_for |= kind) != kind) refuse(device, "a part of it for another device");
  if ((listed & ~kind) != 0) refuse(device, "another kind of device has been listed already");
}
