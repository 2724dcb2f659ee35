// An id's life, its channel and its options.
#include "id.h"

#include <algorithm>

#include "os/random.h"
#include "os/thread.h"
#include "system_library.h"

namespace anyverbs::rdmacm {
namespace {

constexpr Error kEceWithQp = invalid("ECE is for queue pairs of the program's own");

}  // namespace

Id::Id(Process& process, Devices& devices, rdma_port_space space, ibv_qp_type type)
    : rdma_cm_id{},
      process_{process},
      devices_{&devices},
      mailbox_{process},
      receive_psn_{static_cast<std::uint32_t>(os::random_bits() & 0xFF'FFFF)} {
  ps = space;
  qp_type = type;
}

Result<Id*> Id::create(Channel* channel, void* context, rdma_port_space space, ibv_qp_type type) {
  const Result<Process*> process = Process::get();
  if (!process) return process.error();
  auto* const id = new Id{**process, (*process)->devices(), space, type};
  id->context = context;
  if (const Status placed = id->use_channel(channel); !placed) {
    delete id;
    return placed.error();
  }
  return id;
}

// `qp` is left alone: the program may have destroyed it through verbs.
void Id::destroy() {
  {
    const std::lock_guard guard{mutex_};
    state_ = State::kDestroyed;
    port_.release();
    stop_watching_device();
    if (connection_ != nullptr) engine().destroy(std::exchange(connection_, nullptr));
    acknowledge_kept_event();
  }
  while (const std::unique_ptr<Event> unseen = mailbox_.withdraw()) {
    if (unseen->listen_id == this) static_cast<Id*>(unseen->id)->destroy();
  }
  mailbox_.wait_for_acknowledgements();
  delete this;
}

Status Id::migrate(Channel* to) {
  {
    const std::lock_guard guard{mutex_};
    if (synchronous_ && to == nullptr) return invalid("the id is synchronous already");
    if (const Status moved = use_channel(to); !moved) return moved;
    acknowledge_kept_event();
  }
  mailbox_.wait_for_acknowledgements();
  return {};
}

Status Id::use_channel(Channel* to) try {
  if (to != nullptr && to->process().inherited()) return kInherited;
  Result<std::shared_ptr<Channel>> shared =
      to != nullptr ? to->shared_from_this() : Channel::create(process_);
  if (!shared) return shared.error();
  synchronous_ = to == nullptr;
  channel = shared->get();
  mailbox_.move_to(std::move(*shared));
  return {};
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

Status Id::use_device(OpenDevice& device, const IpAddress& address) {
  const Result<ibv_pd*> domain = device.default_pd();
  if (!domain) return domain.error();
  stop_watching_device();
  manager_ = device.manager();
  if (!device.is_systems() && engine().watch != nullptr) {
    const Result<table::Watch*> watch = engine().watch(device.context(), as_handler());
    if (!watch) return watch.error();
    watch_ = *watch;
  }
  device_ = &device;
  verbs = device.context();
  port_num = kPort;
  if (pd == nullptr) pd = *domain;
  path_.local = address;
  return {};
}

void Id::stop_watching_device() {
  if (watch_ != nullptr) engine().unwatch(std::exchange(watch_, nullptr));
}

Status Id::need_device() {
  if (device_ != nullptr) return {};
  if (!local_.address.is_loopback()) return kNoDeviceYet;
  const Result<OpenDevice*> device = devices_->choose({local_.gid(), 0, ps});
  if (!device) return device.error();
  const Status placed = leave_from(**device, local_);
  show_addresses();
  return placed;
}

void Id::report(std::unique_ptr<Event> outcome) {
  outcome->id = this;
  mailbox_.post(std::move(outcome));
  event_is_due_ = true;
}

void Id::acknowledge_kept_event() {
  if (event != nullptr) Event::acknowledge(static_cast<Event*>(std::exchange(event, nullptr)));
}

Status Id::await_event() {
  std::unique_lock guard{mutex_};
  acknowledge_kept_event();
  const rdma_event_channel* const own = channel;
  guard.unlock();

  const Result<Event*> next = next_event(own);
  if (!next) return next.error();
  guard.lock();
  acknowledge_kept_event();  // Another thread's.
  event = *next;
  return {};
}

Result<Id*> Id::await_request() {
  std::unique_lock guard{mutex_};
  if (!synchronous_ || state_ != State::kListening) {
    return invalid("the id is not a synchronous listener");
  }
  acknowledge_kept_event();
  const rdma_event_channel* const own = channel;
  std::optional<ibv_qp_init_attr> wanted_qp = qp_for_requests_;
  guard.unlock();

  const Result<Event*> next = next_event(own);
  if (!next) return next.error();
  const os::NoCancellation from_here;
  if ((*next)->event != RDMA_CM_EVENT_CONNECT_REQUEST) {
    guard.lock();
    acknowledge_kept_event();
    event = *next;
    return invalid("the listener's next event is not a request");
  }
  // No other thread knows the new id yet.
  auto* const requested = static_cast<Id*>((*next)->id);
  requested->event = *next;
  if (const Status made = wanted_qp ? requested->create_qp(pd, *wanted_qp) : Status{}; !made) {
    requested->destroy();
    return made.error();
  }
  return requested;
}

Status Id::set_traffic_class(std::uint8_t traffic_class) {
  path_.traffic_class = traffic_class;
  traffic_class_is_set_ = true;
  return tell_twin_options();
}

Status Id::set_ack_timeout(std::uint8_t timeout) {
  if (qp_type != IBV_QPT_RC && qp_type != IBV_QPT_XRC_SEND) {
    return invalid("only a reliable sender has an ACK timeout");
  }
  ack_timeout_ = timeout;
  return tell_twin_options();
}

Status Id::set_reuse(bool reuse) {
  if (state_ != State::kIdle && (!reuse || state_ == State::kListening)) {
    return invalid("it is too late to change RDMA_OPTION_ID_REUSEADDR");
  }
  return change_binding(reuse, v6_only_);
}

Status Id::set_v6_only(bool only) {
  if (state_ != State::kIdle && state_ != State::kBound) {
    return invalid("it is too late to change RDMA_OPTION_ID_AFONLY");
  }
  v6_only_is_set_ = true;
  return change_binding(reuse_, only);
}

Status Id::set_soft_only(bool only) {
  if (state_ != State::kIdle) return invalid("it is too late to change ANYVERBS_OPTION_SOFT_ONLY");
  devices_ = only || raw_service_ ? &process_.soft_devices() : &process_.devices();
  return {};
}

Status Id::set_raw_service(std::uint64_t first_id) {
  if (first_id % 0x10000 != 0) return invalid("a service id's low 16 bits are the port");
  if (state_ != State::kIdle) return invalid("it is too late to set ANYVERBS_OPTION_RAW_SERVICE");
  raw_service_ = first_id;
  return set_soft_only(true);
}

Status Id::set_whole_messages(bool whole) {
  whole_messages_ = whole;
  return {};
}

// Our own devices have no vendor options, so none are sent, and a peer's are not taken up. Both
// ends then see what they would with a peer that does not know ECE.
Status Id::set_local_ece(ibv_ece ece) {
  if (qp != nullptr) return kEceWithQp;
  if (ece.vendor_id == 0 || ece.comp_mask != 0) return invalid("ece is not valid");
  if (!has_twin()) return {};
  return chained::status_of(ANYVERBS_SYSTEM_CM(rdma_set_local_ece)(port_.twin(), &ece));
}

Result<ibv_ece> Id::remote_ece() const {
  if (qp != nullptr) return kEceWithQp;
  ibv_ece ece{};
  if (has_twin() && ANYVERBS_SYSTEM_CM(rdma_get_remote_ece)(port_.twin(), &ece) != 0) {
    return chained::failure();
  }
  return ece;
}

Status Id::write_event(int status, std::uint64_t argument) {
  auto written = std::make_unique<Event>(RDMA_CM_EVENT_USER, status);
  written->id = this;
  written->param.arg = argument;
  mailbox_.post(std::move(written));
  return {};
}

}  // namespace anyverbs::rdmacm
