#include "events.h"

#include <algorithm>
#include <cstddef>
#include <mutex>

#include "support/failure.h"
#include "support/log.h"

namespace anyverbs::rdmacm {
namespace {

// The channel that this thread last slept on, unless it went on to destroy it.
struct SleptOn {
  const rdma_event_channel* channel = nullptr;
  const Process* process = nullptr;
};
thread_local SleptOn slept_on;

}  // namespace

Event::Event(rdma_cm_event_type type, int outcome) : rdma_cm_event{} {
  event = type;
  status = outcome;
  param.ud = {};  // The longest of the union's members.
}

void Event::set_private_data(table::PrivateData data) {
  static_assert(offsetof(rdma_conn_param, private_data_len) ==
                offsetof(rdma_ud_param, private_data_len));
  const std::size_t length = std::min(data.size(), private_data_.size());
  std::copy_n(data.begin(), length, private_data_.begin());
  param.conn.private_data = length == 0 ? nullptr : private_data_.data();
  param.conn.private_data_len = static_cast<std::uint8_t>(length);
}

void Event::turn_into_failure(rdma_cm_event_type type, Error error) {
  event = type;
  status = -report_failure(rdma_event_str(type), error);
}

void Event::acknowledge(Event* event) {
  Mailbox& mailbox = *event->mailbox_;
  Process& process = mailbox.process_;
  delete event;
  if (process.inherited()) return;
  {
    const std::lock_guard guard{process.events_mutex()};
    ++mailbox.acknowledged_;
  }
  process.event_acknowledged().notify_all();
}

Result<std::shared_ptr<Channel>> Channel::create(Process& process) {
  auto channel = std::make_shared<Channel>(process);
  if (const Status opened = channel->signal_.open(); !opened) return opened.error();
  channel->fd = channel->signal_.descriptor();
  const std::lock_guard guard{process.events_mutex()};
  process.channels()[static_cast<rdma_event_channel*>(channel.get())] = channel;
  return channel;
}

Result<std::shared_ptr<Channel>> Channel::find(const rdma_event_channel* given) {
  const Result<Process*> process = Process::get();
  if (!process) return process.error();
  {
    const std::lock_guard guard{(*process)->events_mutex()};
    if (const auto known = (*process)->channels().find(given);
        known != (*process)->channels().end()) {
      if (std::shared_ptr<Channel> alive = known->second.lock()) return alive;
    }
  }
  if (slept_on.channel == given && slept_on.process == *process) return create(**process);
  return Error{Errc::kIo, "the channel was destroyed, or made before this process forked"};
}

Channel::~Channel() {
  const std::lock_guard guard{process_.events_mutex()};
  process_.channels().erase(static_cast<rdma_event_channel*>(this));
}

void Channel::take_from_program() {
  if (slept_on.channel == this) slept_on = {};
  const std::shared_ptr<Channel> share = std::move(programs_share_);
}

Result<Event*> Channel::take() {
  while (true) {
    if (Event* const event = take_if_any()) return event;
    if (const Status woken = signal_.wait(); !woken) return woken.error();
    slept_on = {.channel = this, .process = &process_};
  }
}

Event* Channel::take_if_any() {
  const std::lock_guard guard{process_.events_mutex()};
  Event* const event = events_.front();
  if (event == nullptr) return nullptr;
  remove(*event);
  event->in_mailbox_.unlink();
  ++event->mailbox_->taken_;
  return event;
}

void Channel::push(Event& event) {
  if (events_.empty()) signal_.raise();
  events_.push(event.in_channel_);
}

void Channel::remove(Event& event) {
  event.in_channel_.unlink();
  if (events_.empty()) signal_.clear();
}

void Mailbox::move_to(std::shared_ptr<Channel> channel) {
  const std::lock_guard guard{process_.events_mutex()};
  waiting_.for_each([&](Event& event) {
    channel_->remove(event);
    channel->push(event);
  });
  // The old channel, if this was its last user, closes once the mutex is free.
  channel_.swap(channel);
}

void Mailbox::post(std::unique_ptr<Event> event) {
  const std::lock_guard guard{process_.events_mutex()};
  event->mailbox_ = this;
  waiting_.push(event->in_mailbox_);
  channel_->push(*event.release());
}

std::unique_ptr<Event> Mailbox::withdraw() {
  const std::lock_guard guard{process_.events_mutex()};
  std::unique_ptr<Event> event{waiting_.pop()};
  if (event) channel_->remove(*event);
  return event;
}

void Mailbox::withdraw_join(std::uint64_t membership) {
  const std::lock_guard guard{process_.events_mutex()};
  waiting_.for_each([&](Event& event) {
    if (event.membership != membership) return;
    channel_->remove(event);
    delete &event;
  });
}

bool Mailbox::has_waiting() const {
  const std::lock_guard guard{process_.events_mutex()};
  return !waiting_.empty();
}

void Mailbox::wait_for_acknowledgements() {
  std::unique_lock guard{process_.events_mutex()};
  const std::uint64_t taken = taken_;
  if (acknowledged_ < taken) {
    log(LogLevel::kInfo, "a call waits for %llu rdma_cm events to be acknowledged",
        static_cast<unsigned long long>(taken - acknowledged_));
  }
  process_.event_acknowledged().wait(guard, [&] { return acknowledged_ >= taken; });
}

}  // namespace anyverbs::rdmacm
