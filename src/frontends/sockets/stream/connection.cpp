#include "sockets/stream/connection.h"

#include "support/log.h"

namespace anyverbs::sockets {
namespace {

// As Linux's tcp_fin_timeout.
constexpr Nanoseconds kLongestLinger = 60 * kSecond;
// A reader that has taken nothing for this long may be waiting for its own writes to finish.
constexpr Nanoseconds kPauseBeforeGrowing = 2 * kMillisecond;

}  // namespace

void Connection::set_options(const Options& options) {
  options_ = options;
  if (!alive_) return;
  keep_alive_.stop();
  if (options_.keep_alive != 0) keep_alive_.start(options_.keep_alive_seconds * kSecond);
}

anyverbs_stream_info Connection::info() const {
  return {bytes_sent_, bytes_delivered_, inbound_.total(), inbound_.size(), link_,
          peer_user_,  !is_drained(),    broken_,          alive_};
}

short Connection::readiness() const {
  const bool reads_end = deaf_ || peer_finished_ || reset_;
  const bool writes_end = finished_ || reset_;
  int events = error_ != 0 ? POLLERR : 0;
  if (reads_end) events |= kReadable | kPeerFinished;
  if (reads_end && writes_end) events |= POLLHUP;
  if (inbound_.size() != 0) events |= kReadable;
  if (writes_end || peer_closed_ || protocol_->room() != 0) events |= kWritable;
  return static_cast<short>(events);
}

Count Connection::refusal() {
  if (error_ != 0) return -take_error();
  return finished_ || reset_ ? -EPIPE : 0;
}

Count Connection::send_into_void(const Cursor& from) {
  if (from.left() != 0) note_reset(EPIPE);
  announce();
  return static_cast<Count>(std::min<std::size_t>(from.left(), options_.send_bytes));
}

Count Connection::send(Cursor& from) {
  if (const Count refused = refusal(); refused != 0) return refused;
  if (peer_closed_) return send_into_void(from);
  std::size_t sent = 0;
  while (from.left() != 0 && alive_) {
    const std::size_t bytes = std::min(from.left(), protocol_->room());
    if (bytes == 0) break;
    protocol_->send(from, bytes);
    queues_->note_data();
    sent += bytes;
  }
  bytes_sent_ += sent;
  was_full_ |= protocol_->room() == 0;
  return sent != 0 || from.left() == 0 ? static_cast<Count>(sent) : -EAGAIN;
}

Count Connection::write(Cursor& from, std::uint64_t offset) {
  if (const Count refused = refusal(); refused != 0) return refused;
  if (peer_closed_) return send_into_void(from);
  if (from.left() == 0) return 0;
  const Count written = protocol_->write(from, offset);
  if (written > 0) {
    queues_->note_data();
    bytes_sent_ += written;
  }
  was_full_ |= protocol_->room() == 0;
  return written;
}

void Connection::map(std::span<std::byte> memory, bool writable, std::uint64_t offset) {
  protocol_->map(memory, writable, offset);
  advance();
  was_full_ |= protocol_->room() == 0;
}

Count Connection::receive(Cursor& to, bool peek) {
  if (inbound_.size() != 0) {
    const std::size_t bytes = inbound_.read(to, peek);
    advance();
    return static_cast<Count>(bytes);
  }
  if (peer_finished_) return 0;
  if (error_ != 0) return -take_error();
  return reset_ || deaf_ ? 0 : -EAGAIN;
}

void Connection::shutdown(int how) {
  deaf_ |= how != SHUT_WR;
  if (how != SHUT_RD && !std::exchange(finished_, true)) signal(Signal::kFinished);
  news_ = Watchable::kAnything;
  announce();
}

void Connection::close(std::unique_ptr<Connection> connection) {
  Connection& self = *connection;
  self.observer_ = nullptr;
  self.closed_ = self.deaf_ = true;
  if (!self.alive_) return;
  self.reactor_.keep(std::move(connection));
  self.lingering_.start(kLongestLinger);
  const linger& wish = self.options_.lingering;
  if (!self.has_ended() &&
      (self.inbound_.size() != 0 || (wish.l_onoff != 0 && wish.l_linger == 0))) {
    self.reset(0);
  } else if (!self.reset_) {
    const bool had_finished = std::exchange(self.finished_, true);
    if (!self.protocol_->closes_together()) {
      self.signals_.push_back(Signal::kClosed);
    } else if (!had_finished) {
      self.signals_.push_back(Signal::kFinished);
    }
  }
  self.advance();
}

void Connection::on_received(const ibv_wc& completion, std::span<const std::byte> bytes) {
  if (state_ == State::kOpening) {
    if (early_.size() == 2 * std::size_t{queues_->shape().receives}) return fail_to_open(EPROTO);
    early_.emplace_back(completion, std::vector<std::byte>{bytes.begin(), bytes.end()});
    return;
  }
  if (!alive_ || reset_) return;
  const std::uint64_t before = inbound_.total();
  const bool takes_bytes = !peer_finished_ && !(deaf_ && finished_);
  const Signal signal = protocol_->on_message(completion, bytes);
  if (inbound_.total() == before) return take(signal);
  news_ |= kReadable;
  if (takes_bytes) return;
  inbound_.drop_last(inbound_.total() - before);
  reset(ECONNRESET);
}

void Connection::take(Signal signal) {
  switch (signal) {
    case Signal::kNone:
    case Signal::kKeepAlive: return;
    case Signal::kClosed: peer_closed_ = true; [[fallthrough]];
    case Signal::kFinished: peer_finished_ = true; break;
    case Signal::kMissed: peer_finished_ = true; [[fallthrough]];
    case Signal::kReset:
      signals_.clear();
      note_reset(has_ended() ? 0 : peer_finished_ ? EPIPE : ECONNRESET);
      break;
    case Signal::kViolation:
      log(LogLevel::kWarn, "an rsocket was reset, since its peer broke the protocol");
      broken_ = !peer_finished_;
      reset(ECONNRESET);
      break;
  }
  news_ = Watchable::kAnything;
}

void Connection::note_reset(int error) {
  if (!std::exchange(reset_, true)) error_ = error;
  news_ = Watchable::kAnything;
}

void Connection::reset(int error) {
  note_reset(error);
  signals_ = {Signal::kReset};
}

void Connection::on_failure(ibv_wc_status status) {
  if (state_ != State::kOpen) return;
  on_broken(status == IBV_WC_RETRY_EXC_ERR ? ETIMEDOUT : ECONNRESET);
}

// With no error it looks like a close, which is what the kernel makes of a killed process's
// sockets.
void Connection::on_broken(int error) {
  if (!std::exchange(alive_, false)) return;
  rdma_disconnect(id_.get());
  keep_alive_.stop();
  if (!reset_) {
    broken_ = !peer_finished_;
    const bool has_lost_bytes = !peer_closed_ && queues_->holds_data();
    if (broken_ ? error != 0 || has_lost_bytes : has_lost_bytes && !finished_) {
      note_reset(!broken_ ? EPIPE : error != 0 ? error : ECONNRESET);
    }
    peer_finished_ |= !reset_;
    peer_closed_ = true;
  }
  news_ = Watchable::kAnything;
  advance();
  announce();
}

void Connection::after_completions() {
  if (state_ != State::kOpen) return;
  if (alive_ && !queues_->holds_data()) bytes_delivered_ = bytes_sent_;
  advance();
  if (was_full_ && protocol_->room() != 0) {
    was_full_ = false;
    news_ |= kWritable;
  }
  if (finished_ && is_drained()) news_ |= kDrained;
  announce();
}

void Connection::signal(Signal signal) {
  signals_.push_back(signal);
  advance();
}

// Does all that is due and possible.
void Connection::advance() {
  while (alive_ && !signals_.empty() && protocol_->send(signals_.front())) signals_.pop_front();
  if (alive_ && !reset_ && !peer_closed_) {
    protocol_->give_credit();
    if (options_.receive_bytes_grow && protocol_->ring_is_full() && !growth_.runs() &&
        inbound_.kept_bytes() < kMostKeptBytes) {
      taken_when_full_ = inbound_.total() - inbound_.size();
      growth_.start(kPauseBeforeGrowing);
    }
  }
  if (!closed_ || !is_drained()) return;
  if (!awaits_peer() && !std::exchange(released_, true)) reactor_.release(this);
}

void Connection::announce() {
  const short news = std::exchange(news_, 0);
  if (news != 0 && observer_ != nullptr) observer_->on_change(news);
}

void Connection::make_room() {
  if (inbound_.total() - inbound_.size() == taken_when_full_) inbound_.empty_ring();
  advance();
}

// If the peer has gone, the message runs out of retries.
void Connection::keep_alive() {
  const std::uint64_t traffic = bytes_sent_ + inbound_.total();
  if (std::exchange(traffic_when_asked_, traffic) == traffic && is_drained() && !reset_) {
    signal(Signal::kKeepAlive);
  }
  if (alive_) keep_alive_.start(options_.keep_alive_seconds * kSecond);
}

}  // namespace anyverbs::sockets
