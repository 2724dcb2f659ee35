#include "ndk/host.h"

#include <algorithm>

#include "ndk/adapter.h"
#include "ndk/queue_pair.h"

namespace anyverbs::ndk {
namespace {

// These bound the time that one call spends at DISPATCH_LEVEL. The thread does the rest.
constexpr int kTurnsPerCall = 2;
constexpr int kCallbacksPerCall = 16;
constexpr engine::Nanoseconds kTick = 100;  // Windows' unit of time.

// The thread may be a tick of the system's timer late.
constexpr cm::Exponent kAckDelay = 12;

}  // namespace

Provider* Provider::create(const Seed& seed) {
  auto* const host = new Host{seed};
  if (host == nullptr || host->start()) return host;
  delete host;
  return nullptr;
}

Host::Host(const Seed& seed) : random_{seed} {
  KeInitializeSpinLock(&lock_);
  KeInitializeEvent(&wakeup_, SynchronizationEvent, FALSE);
  identity_ = {std::uint64_t{random()} << 32 | random(), kAckDelay};
}

bool Host::start() {
  OBJECT_ATTRIBUTES attributes;
  InitializeObjectAttributes(&attributes, nullptr, OBJ_KERNEL_HANDLE, nullptr, nullptr);
  const PKSTART_ROUTINE run = [](void* self) {
    static_cast<Host*>(self)->work();
    PsTerminateSystemThread(STATUS_SUCCESS);
  };
  HANDLE handle = nullptr;
  if (!NT_SUCCESS(PsCreateSystemThread(&handle, THREAD_ALL_ACCESS, &attributes, nullptr, nullptr,
                                       run, this))) {
    return false;
  }
  // This cannot fail for a handle that we have just been given.
  ObReferenceObjectByHandle(handle, SYNCHRONIZE, nullptr, KernelMode, &thread_, nullptr);
  ZwClose(handle);
  return true;
}

void Host::destroy() {
  for (;;) {
    Adapter* adapter = nullptr;
    {
      const Call call{*this};
      adapter = adapters_.front();
      stopping_ = adapter == nullptr;
    }
    if (adapter == nullptr) break;
    close_adapter(adapter);
  }
  KeSetEvent(&wakeup_, IO_NO_INCREMENT, FALSE);
  KeWaitForSingleObject(thread_, Executive, KernelMode, FALSE, nullptr);
  ObDereferenceObject(thread_);
  delete this;
}

NTSTATUS Host::open_adapter(std::uint32_t interface_index, NDK_ADAPTER** adapter) {
  const Call call{*this};
  auto* const opened = new Adapter{*this, interface_index, adapters_};
  *adapter = opened;
  return opened != nullptr ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

void Host::close_adapter(NDK_ADAPTER* adapter) { static_cast<Adapter*>(adapter)->shut_down(); }

void Host::attach(Transport* transport) {
  {
    const Call call{*this};
    links_.set_transport(nullptr);
  }
  LARGE_INTEGER pause;
  pause.QuadPart = -static_cast<LONGLONG>(engine::kMillisecond / kTick);
  while (links_.is_flushing()) KeDelayExecutionThread(KernelMode, FALSE, &pause);
  if (transport == nullptr) return;
  const Call call{*this};
  links_.set_transport(transport);
  ports_.for_each_listener(
      [&](const Endpoint& each) { links_.announce(each.address, each.port, true); });
}

void Host::set_addresses(std::span<const LocalAddress> addresses) {
  const Call call{*this};
  ports_.set_addresses(addresses);
}

void Host::on_room() { const Call call{*this}; }

// For one that the engine has parsed. The BTH's second word ends with the queue pair's number.
void Host::after_packet(wire::Bytes bytes) {
  const std::uint32_t number = wire::load_big<std::uint32_t>(&bytes[4]) & wire::kQpNumberMask;
  if (auto* const pair = static_cast<QueuePair*>(engine_.queue_pair(number))) pair->on_packet();
}

void Host::accept(const wire::Route& route, wire::Bytes bytes) {
  if (engine_.receive_plain(bytes, &route)) return after_packet(bytes);
  wire::Packet packet;
  if (!wire::parse(bytes, packet) || packet.header.lent) return;
  if (packet.header.destination_qp != cm::kQueuePair) {
    engine_.receive(packet, &route);
    return after_packet(bytes);
  }
  const auto is_unicast = [](const IpAddress& address) {
    return !address.is_unspecified() && !address.is_multicast();
  };
  if (packet.header.opcode.transport() != wire::Transport::kUd || packet.header.qkey != cm::kQkey ||
      packet.payload.size() != mad_.size() || !is_unicast(route.source) ||
      !is_unicast(route.destination)) {
    return;
  }
  std::ranges::copy(packet.payload, mad_.begin());
  message_ = {};
  if (cm::parse(mad_, message_)) machine_.receive(route, message_);
}

void Host::receive(const wire::Route& route, wire::Bytes packet, bool more) {
  if (more) {
    KIRQL irql;
    KeAcquireSpinLock(&lock_, &irql);
    accept(route, packet);
    KeReleaseSpinLock(&lock_, irql);
    return;
  }
  bool calls_back = false;
  {
    Call call{*this};
    accept(route, packet);
    // A transport may deliver from within a flush, and so from within a consumer's call.
    calls_back = callbacks_.are_due() && !links_.is_flushing();
    call.wakes_for_callbacks = !calls_back;
  }
  if (calls_back) run_callbacks();
}

engine::Nanoseconds Host::next_deadline() const {
  return std::min(engine_.next_deadline(), machine_.next_deadline());
}

void Host::advance() {
  const engine::Nanoseconds time = now();
  engine_.advance(time);
  machine_.advance(time);
}

void Host::leave(KIRQL irql, bool wakes_for_callbacks) {
  // An ACK is held only to share a send with a reply, and no transport would gain by that.
  if (engine_.holds_acks()) engine_.release_acks(true);
  engine_.transmit();
  for (int turn = 1; turn < kTurnsPerCall && engine_.has_ready_work(); ++turn) engine_.transmit();
  // A timer that has just started waits to learn the time.
  if (next_deadline() == 0) advance();

  const bool leaves_callbacks =
      wakes_for_callbacks && callbacks_.are_due() && !callbacks_.are_running();
  if (wakes_at_ != 0 &&
      (leaves_callbacks || engine_.has_ready_work() || next_deadline() < wakes_at_)) {
    wakes_at_ = 0;
    KeSetEvent(&wakeup_, IO_NETWORK_INCREMENT, FALSE);
  }
  Transport* const transport = links_.claim_flush();
  KeReleaseSpinLock(&lock_, irql);
  if (transport != nullptr) links_.flush(*transport);
}

void Host::run_callbacks() {
  Callback callback;
  for (int count = 0;; ++count) {
    {
      Call call{*this};
      if (callback) callbacks_.finish();
      if (callbacks_.are_running() || count == kCallbacksPerCall) return;
      callback = callbacks_.begin();
    }
    if (!callback) return;
    callback();
  }
}

void Host::work() {
  for (;;) {
    {
      const Call call{*this};
      if (stopping_) return;
      wakes_at_ = 0;
      advance();
    }
    run_callbacks();
    engine::Nanoseconds deadline = 0;
    {
      const Call call{*this};
      const bool has_work =
          engine_.has_ready_work() || (callbacks_.are_due() && !callbacks_.are_running());
      deadline = wakes_at_ = has_work ? 0 : next_deadline();
    }
    const engine::Nanoseconds time = now();
    if (deadline <= time) continue;
    LARGE_INTEGER patience;
    patience.QuadPart = -static_cast<LONGLONG>((deadline - time) / kTick + 1);
    KeWaitForSingleObject(&wakeup_, Executive, KernelMode, FALSE,
                          deadline == engine::kNever ? nullptr : &patience);
  }
}

}  // namespace anyverbs::ndk
