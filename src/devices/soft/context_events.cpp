// Completion queues, their channels, and asynchronous events.
#include "os/clock.h"
#include "soft/context.h"
#include "soft/data_path.h"

namespace anyverbs::soft {
namespace {

constexpr std::uint64_t kTimestamps =
    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;

// Null for an event that names a port or the device.
EventSource* source_of(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR: return &Cq::of(event.element.cq);
    case IBV_EVENT_SRQ_LIMIT_REACHED: return static_cast<Srq*>(event.element.srq);
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return &Qp::of(event.element.qp);
    default: return nullptr;
  }
}

}  // namespace

Result<ibv_async_event> SoftContext::next_async_event() {
  if (host_->inherited()) return kInherited;
  // Only the thread hears of a change to the interface while the program waits.
  if (const Host::Call call{*host_}; !host_->start()) {
    log(LogLevel::kInfo, "events for the port may come late: the background thread did not start");
  }
  for (;;) {
    {
      const std::lock_guard guard{host_->lock()};
      if (const std::optional<AsyncEvents::Entry> entry = objects_->async_events.take()) {
        objects_->acknowledgements.expect(*entry->source);
        return entry->event;
      }
    }
    if (const Status waited = objects_->async_events.signal().wait(); !waited)
      return waited.error();
  }
}

void SoftContext::acknowledge(const ibv_async_event& event) {
  EventSource* const source = source_of(event);
  if (source != nullptr && !host_->inherited()) objects_->acknowledgements.acknowledge(*source, 1);
}

void SoftContext::silence(EventSource& source) {
  source.dying = true;
  objects_->async_events.withdraw(source);
  host_->lock().unlock();
  objects_->acknowledgements.wait_for_all(source);
  host_->lock().lock();
}

Result<ibv_comp_channel*> SoftContext::create_channel() {
  if (host_->inherited()) return kInherited;
  const Host::Call call{*host_};
  Channel& channel = objects_->channels.create();
  if (const Status opened = channel.events.signal().open(); !opened) {
    objects_->channels.destroy(channel);
    return opened.error();
  }
  channel.context = verbs();
  channel.fd = channel.events.signal().descriptor();
  return &channel;
}

Status SoftContext::destroy(ibv_comp_channel* channel) {
  if (host_->inherited()) return {};
  const Host::Call call{*host_};
  if (channel->refcnt != 0) return Error{Errc::kBusy, "a completion queue still uses the channel"};
  objects_->channels.destroy(*static_cast<Channel*>(channel));
  return {};
}

Result<ibv_cq*> SoftContext::next_cq_event(ibv_comp_channel* channel) {
  if (host_->inherited()) return kInherited;
  CompletionEvents& events = static_cast<Channel*>(channel)->events;
  for (;;) {
    {
      const std::lock_guard guard{host_->lock()};
      host_->progress().expect_events();
      if (ibv_cq* const cq = events.take()) {
        objects_->acknowledgements.expect(Cq::of(cq));
        return cq;
      }
    }
    if (const Status waited = events.signal().wait(); !waited) return waited.error();
  }
}

void SoftContext::acknowledge(ibv_cq* cq, unsigned events) {
  if (!host_->inherited()) objects_->acknowledgements.acknowledge(Cq::of(cq), events);
}

Result<ibv_cq_ex*> SoftContext::create_cq(const ibv_cq_init_attr_ex& attributes) {
  if (host_->inherited()) return kInherited;
  if (attributes.comp_vector >= static_cast<std::uint32_t>(verbs()->num_comp_vectors)) {
    return invalid("comp_vector must be less than num_comp_vectors");
  }
  if ((attributes.wc_flags & ~(IBV_WC_STANDARD_FLAGS | kTimestamps)) != 0) {
    return Error{Errc::kUnsupported, "completions have the standard fields and timestamps only"};
  }
  if ((attributes.flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) != 0) {
    return Error{Errc::kUnsupported, "the only flag is IBV_CREATE_CQ_ATTR_SINGLE_THREADED"};
  }

  const Host::Call call{*host_};
  Cq& cq = objects_->cqs.create(*host_, objects_->async_events, host_->engine().environment());
  if ((attributes.wc_flags & kTimestamps) != 0) cq.use_clock(os::now);
  if (const Status allocated = cq.allocate(attributes.cqe); !allocated) {
    objects_->cqs.destroy(cq);
    return allocated.error();
  }
  cq.context = verbs();
  cq.channel = attributes.channel;
  cq.cq_context = attributes.cq_context;
  cq.cqe = static_cast<int>(cq.capacity());
  cq.parent_domain = static_cast<Pd*>(attributes.parent_domain);
  install_extended_polling(cq);
  if (attributes.flags != 0 || (cq.parent_domain != nullptr && cq.parent_domain->td != nullptr)) {
    cq.polling.trust_the_program();
  }
  if (cq.channel != nullptr) ++cq.channel->refcnt;
  if (cq.parent_domain != nullptr) ++cq.parent_domain->users;
  return &cq;
}

Status SoftContext::resize(ibv_cq* handle, int entries) {
  if (host_->inherited()) return kInherited;
  const Host::Call call{*host_};
  Cq& cq = Cq::of(handle);
  Express::revoke(cq);
  const Status resized = cq.allocate(static_cast<std::uint32_t>(entries));
  cq.cqe = static_cast<int>(cq.capacity());
  return resized;
}

Status SoftContext::destroy(ibv_cq* handle) {
  if (host_->inherited()) return {};
  const Host::Call call{*host_};
  Cq& cq = Cq::of(handle);
  if (cq.users != 0)
    return Error{Errc::kBusy, "a queue pair or an SRQ still uses the completion queue"};
  if (cq.channel != nullptr) static_cast<Channel*>(cq.channel)->events.withdraw(cq.in_channel);
  silence(cq);
  if (cq.channel != nullptr) --cq.channel->refcnt;
  if (cq.parent_domain != nullptr) --cq.parent_domain->users;
  host_->express().forget(cq);
  objects_->cqs.destroy(cq);
  return {};
}

}  // namespace anyverbs::soft
