// `anyverbs relay`: moves batches between anyverbs.sys and the soft device, on one thread.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "../commands.h"
#include "driver_windows.h"
#include "launch/system.h"
#include "private/relay.h"
#include "support/settings.h"

namespace anyverbs::cli {
namespace {

void or_end_relay(Status status) {
  if (!status) throw std::runtime_error{status.error().reason};
}
template <class T>
T or_end_relay(const Result<T>& result) {
  or_end_relay(Status{result.error()});
  return *result;
}

const relay::Entry& find_relay_entry() {
  const auto find = reinterpret_cast<decltype(&anyverbs_private_relay)>(
      os::find_verbs_function("anyverbs_private_relay"));
  const relay::Entry* const entry = find != nullptr ? find(relay::kEntryVersion) : nullptr;
  if (entry == nullptr) {
    throw std::runtime_error{"libibverbs.dll is not from this command's release of AnyVerbs"};
  }
  return *entry;
}

// Never closed, since the handler's thread may come at any time.
HANDLE interruption_event() {
  static const HANDLE event = make_event(true).release();
  return event;
}

BOOL WINAPI note_relay_interruption(DWORD kind) {
  return (kind == CTRL_C_EVENT || kind == CTRL_BREAK_EVENT) && SetEvent(interruption_event());
}

class Relay {
 public:
  Relay() {
    const relay::Bell bell{[](void* event) noexcept { SetEvent(event); }, bell_.get()};
    station_.reset(or_end_relay(entry_.open(bell)));
    tell_addresses();
    // The driver's listeners are among these.
    take_from_driver();
  }

  std::size_t address_count() const { return addresses_.size(); }

  // False if it was the driver that ended it.
  bool run_until(HANDLE stop) {
    while (!driver_.gone()) {
      const std::array events{stop, bell_.get(), driver_.fetch_event()};
      const DWORD woken = WaitForMultipleObjects(events.size(), events.data(), FALSE, INFINITE);
      if (woken == WAIT_FAILED) os::throw_last_error("cannot wait for packets");
      if (woken == WAIT_OBJECT_0) return true;
      give_to_driver();
      take_from_driver();
    }
    return false;
  }

 private:
  void tell_addresses() {
    std::array<relay::Address, relay::kMaxAddresses> all;
    const auto found = std::span{all}.first(or_end_relay(entry_.addresses(station_.get(), all)));
    if (std::ranges::equal(found, addresses_)) return;
    addresses_.assign(found.begin(), found.end());
    driver_.set_addresses(addresses_);
  }

  // Each moves one batch, so that neither direction starves the other.
  void give_to_driver() {
    const relay::Collected collected = or_end_relay(entry_.collect(station_.get(), *batch_));
    if (collected.addresses_changed) tell_addresses();
    if (collected.bytes != 0) driver_.deliver(std::span{*batch_}.first(collected.bytes));
    if (collected.more) SetEvent(bell_.get());
  }
  void take_from_driver() {
    const std::optional batch = driver_.fetched();
    if (!batch) return;
    or_end_relay(entry_.submit(station_.get(), *batch));
    driver_.fetch_more();
  }

  using Batch = std::array<std::byte, relay::kBatchBytes>;

  const relay::Entry& entry_ = find_relay_entry();
  RelayedDriver driver_;
  os::OwnedHandle bell_ = make_event(false);
  std::unique_ptr<relay::Station, decltype(relay::Entry::close)> station_{nullptr, entry_.close};
  std::unique_ptr<Batch> batch_ = std::make_unique<Batch>();
  std::vector<relay::Address> addresses_;
};

}  // namespace

const bool kHasRelay = true;

int run_relay() {
  if (!settings().error.empty()) throw std::runtime_error{settings().error};
  const HANDLE stop = interruption_event();
  SetConsoleCtrlHandler(note_relay_interruption, TRUE);
  Relay relay;
  say(fmt::format("relay: ready on UDP port {}, with {} of this host's addresses", settings().port,
                  relay.address_count()));
  say(relay.run_until(stop) ? "relay: stopped" : "relay: the driver has gone");
  return EXIT_SUCCESS;
}

}  // namespace anyverbs::cli
