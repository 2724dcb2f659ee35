#include <mutex>
#include <new>
#include <vector>

#include "os/descriptor_guard_posix.h"
#include "os/handle.h"
#include "os/posix.h"
#include "os/thread.h"

namespace anyverbs::os {
namespace {

struct OpenHandles {
  std::mutex mutex;
  std::vector<bool> by_descriptor;
};

// Never destroyed, since handles outlive static destructors.
OpenHandles& open_handles() {
  static auto* const handles = new OpenHandles;
  return *handles;
}

// close() is a cancellation point, but ThreadSanitizer sees no other way for a number to come free.
void close_descriptor(Handle::Native descriptor) {
  if (anyverbs_unguard_descriptor != nullptr)
    anyverbs_unguard_descriptor(static_cast<int>(descriptor));
#ifdef __SANITIZE_THREAD__
  const NoCancellation while_closing;
  close(static_cast<int>(descriptor));
#else
  syscall(SYS_close, descriptor);
#endif
}

}  // namespace

Handle::Handle(Native native) : native_{native} {
  if (native < 0) return;
  if (anyverbs_guard_descriptor != nullptr)
    native_ = anyverbs_guard_descriptor(static_cast<int>(native));
  const auto index = static_cast<std::size_t>(native_);
  try {
    OpenHandles& open = open_handles();
    const std::lock_guard guard{open.mutex};
    if (index >= open.by_descriptor.size()) open.by_descriptor.resize(index + 1);
    open.by_descriptor[index] = true;
  } catch (const std::bad_alloc&) {
    close_descriptor(std::exchange(native_, -1));
    errno = ENOMEM;
  }
}

Handle::~Handle() {
  if (native_ < 0) return;
  OpenHandles& open = open_handles();
  const std::lock_guard guard{open.mutex};
  open.by_descriptor[static_cast<std::size_t>(native_)] = false;
  close_descriptor(native_);
}

void freeze_handles() { open_handles().mutex.lock(); }

void thaw_handles() { open_handles().mutex.unlock(); }

void close_inherited_handles() {
  std::vector<bool>& open = open_handles().by_descriptor;
  for (std::size_t index = 0; index < open.size(); ++index) {
    if (open[index]) close_descriptor(static_cast<Handle::Native>(index));
    open[index] = false;
  }
  thaw_handles();
}

}  // namespace anyverbs::os
