#include "own_descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "registry.h"

namespace anyverbs::preload {
namespace {

constinit std::array<bool, Registry::kDescriptors> is_own{};
constinit std::atomic<unsigned> own_count{0};
constinit std::atomic<unsigned> end_of_own{0};

rlim_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

// Programs choose low numbers for dup2. These are still low enough for select.
int moved_up(int descriptor) {
  const auto lowest = static_cast<int>(std::min<rlim_t>(descriptor_limit(), FD_SETSIZE) / 4 * 3);
  if (descriptor >= lowest) return descriptor;
  const int kept = errno;
  const long copy = syscall(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, lowest);
  if (copy >= 0) syscall(SYS_close, descriptor);
  errno = kept;
  return copy >= 0 ? static_cast<int>(copy) : descriptor;
}

}  // namespace

bool is_own_descriptor(int descriptor) {
  return static_cast<unsigned>(descriptor) < Registry::kDescriptors &&
         std::atomic_ref{is_own[descriptor]}.load();
}

int first_own_descriptor(unsigned first, unsigned last) {
  for (unsigned number = first; number <= last && number < end_of_own; ++number) {
    if (is_own_descriptor(static_cast<int>(number))) return static_cast<int>(number);
  }
  return -1;
}

bool has_descriptors_to_spare() { return own_count < descriptor_limit() / 8; }

}  // namespace anyverbs::preload

using namespace anyverbs::preload;

int anyverbs_guard_descriptor(int descriptor) {
  if (descriptor < 0) return descriptor;
  const unsigned number = moved_up(descriptor);
  if (number >= Registry::kDescriptors) return static_cast<int>(number);
  std::atomic_ref{is_own[number]} = true;
  ++own_count;
  for (unsigned end = end_of_own; end <= number;) end_of_own.compare_exchange_weak(end, number + 1);
  return static_cast<int>(number);
}

void anyverbs_unguard_descriptor(int descriptor) {
  if (!is_own_descriptor(descriptor)) return;
  std::atomic_ref{is_own[descriptor]} = false;
  --own_count;
}
