#include "driver/port_keeper.h"

#include <utility>

#include "driver/nt.h"

namespace anyverbs::driver {
namespace {

constexpr LONGLONG kRetryTicks = 10'000'000;  // A second.

}  // namespace

NTSTATUS PortKeeper::start(std::uint16_t port) {
  port_ = port;
  // Here first, so that a driver that loads next finds addresses.
  try_to_take();
  const NTSTATUS status = thread_.start<&PortKeeper::run>(*this);
  return NT_SUCCESS(status) ? status : refused("cannot start a thread", status);
}

void PortKeeper::stop() {
  {
    const PassiveLock::Guard exclusive{mutex_};
    stopping_ = true;
    release();
  }
  thread_.join();
}

void PortKeeper::give_up() {
  const PassiveLock::Guard exclusive{mutex_};
  wanted_ = false;
  release();
}

// The thread does it: the caller is the relay's process, which may be ending and still have the
// port.
void PortKeeper::take_again() {
  {
    const PassiveLock::Guard exclusive{mutex_};
    wanted_ = true;
  }
  thread_.wake();
}

void PortKeeper::run() {
  LARGE_INTEGER pause;
  pause.QuadPart = -kRetryTicks;
  for (bool retries = true;;) {
    thread_.sleep(retries ? &pause : nullptr);
    const PassiveLock::Guard exclusive{mutex_};
    if (stopping_) return;
    retries = try_to_take();
  }
}

bool PortKeeper::try_to_take() {
  if (!wanted_ || last_status_ == STATUS_NOT_IMPLEMENTED) return false;
  if (sockets_ != nullptr) {
    if (!sockets_->has_failed()) return true;
    log_failure("a socket has stopped working, and is replaced", STATUS_FILE_FORCED_CLOSED);
    release();
  }
  const NTSTATUS status = wsk::Sockets::open(provider_, port_, sockets_);
  if (std::exchange(last_status_, status) != status && !NT_SUCCESS(status)) {
    log_failure("Winsock Kernel cannot have the port, so packets need `anyverbs relay`", status);
  }
  if (NT_SUCCESS(status)) provider_.attach(sockets_);
  return true;
}

void PortKeeper::release() {
  if (sockets_ == nullptr) return;
  provider_.attach(nullptr);
  std::exchange(sockets_, nullptr)->close();
  provider_.set_addresses({});
}

}  // namespace anyverbs::driver
