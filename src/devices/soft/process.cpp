#include "soft/process.h"

#include "os/clock.h"
#include "os/fork.h"
#include "soft/device.h"

namespace anyverbs::soft {

Process& Process::get() {
  static auto* const process = new Process;
  return *process;
}

Process::Process() {
  os::on_fork({[] { get().before_fork(); }, [] { get().after_fork_in_parent(); },
               [] { get().after_fork_in_child(); }});
  os::at_last([] { get().before_exit(); });
}

Result<std::shared_ptr<Host>> Process::host() {
  const std::lock_guard guard{mutex_};
  if (std::shared_ptr<Host> host = host_.lock()) return host;
  Result<std::shared_ptr<Host>> created = Host::create(*segments_);
  host_ = *created;
  return created;
}

Device& Process::device_for(const std::string& interface) {
  const std::lock_guard guard{mutex_};
  Device*& device = devices_[interface];
  if (device == nullptr) device = new SoftDevice{interface};
  return *device;
}

void Process::before_fork() {
  const os::NoCancellation while_locking;
  mutex_.lock();
  forking_host_ = host_.lock();
  if (forking_host_) {
    forking_host_->lock().lock();
    // The child will not have the gates.
    forking_host_->express().revoke_all();
  }
  segments_->before_fork();
}

void Process::after_fork_in_parent() {
  segments_->after_fork_in_parent();
  const std::shared_ptr<Host> host = std::move(forking_host_);
  if (host) host->lock().unlock();
  mutex_.unlock();
}

void Process::after_fork_in_child() {
  segments_->after_fork_in_child();
  if (forking_host_) forking_host_->mark_inherited();
  inheritance_ = new Inheritance{std::move(forking_host_), segments_, inheritance_};
  segments_ = new local::Segments;
  host_.reset();
  mutex_.unlock();
}

// A card would have sent what we hold back. The locks may never come, if a signal handler has
// interrupted a call in order to exit.
void Process::before_exit() {
  const std::unique_lock guard{mutex_, std::try_to_lock};
  const std::shared_ptr<Host> host = guard ? host_.lock() : nullptr;
  if (!host) return;
  for (const engine::Nanoseconds end = os::now() + 50 * engine::kMillisecond; os::now() < end;
       os::yield()) {
    if (const std::unique_lock engine_guard{host->lock(), std::try_to_lock}) {
      host->before_exit();
      return;
    }
  }
}

}  // namespace anyverbs::soft
