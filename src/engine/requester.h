// The sending half of a queue pair: turns the send queue into packets, and on RC repeats them
// until they are answered. Recovery is go-back-N, as on cards.
//
// A message goes in bursts of at most 64 KiB, cut at fixed offsets. A burst enters the send window
// whole and ends by asking for an ACK. A READ asks for one burst at a time, since nothing else
// would hold its responder back. batches.cpp cuts a stream of messages otherwise, and a window that
// congestion has reduced makes all of them shorter.
#pragma once

#include <cstdint>

#include "engine/link.h"
#include "engine/send_queue.h"
#include "engine/timers.h"
#include "engine/window.h"
#include "wire/packet.h"

namespace anyverbs::engine {

struct QpSetup;

class Requester {
 public:
  explicit Requester(QueuePair& qp);

  // Writes the real sizes back into `setup`.
  Status allocate(QpSetup& setup);
  SendQueue& queue() { return queue_; }
  const SendQueue& queue() const { return queue_; }
  std::uint32_t unfinished() const { return queue_.tail() - queue_.head(); }
  wire::Psn next_new_psn() const { return sent_psn_; }

  bool has_started_any() const {
    return !queue_.empty() && (queue_[queue_.head()].packets != 0 || shortcut_offset_ != 0);
  }

  void start();
  // Takes up changed timeouts and retry counts.
  void retune();
  // Both empty the queue: the first with completions, the second without.
  void flush();
  void reset();

  bool run_at_once(const SendRequest& request, const Segment& local);
  void transmit();
  void on_response(const wire::Packet& packet);
  void on_timer();
  void note_congestion();

  // plain_sends.h and .cpp
  template <class ItsLink>
  bool send_at_once(const SendRequest& request, const Segment& data, ItsLink& link);
  bool on_plain_ack(wire::Psn psn);

 private:
  // requester_transmit.cpp. Those that return bool say whether sending can go on.
  bool begin(Send& send);
  void give_psns(Send& send) const;
  bool change_key(const Send& send);
  bool admit_burst(Send& send, std::uint32_t index);
  bool fit_read_to_window(Send& send, std::uint32_t index);
  bool enter_window(Send& send, std::uint32_t cost, std::uint32_t room_wanted);
  wire::Header data_header(const Send& send, std::uint32_t index, std::uint32_t bytes) const;
  bool send_data(Send& send, std::uint32_t index);
  bool send_run(Send& send, std::uint32_t index);
  bool send_fetch(Send& send, std::uint32_t index);
  bool send_datagram(Send& send);
  Reason fill_and_finish(Link& link, std::uint32_t position, std::uint32_t offset,
                         std::span<std::byte> payload);
  bool finish_next(Link& link, std::uint32_t offset, std::span<std::byte> payload);
  void note_sent(const Send& send, std::uint32_t packets);
  bool fail_in_turn(Outcome outcome, const Reason& reason);
  static std::uint32_t rest_of_burst(const Send& send, std::uint32_t index);
  std::uint32_t cost_per_packet(const Send& send) const;
  Transfer local_memory(std::uint32_t position, std::uint32_t offset, Access access) const;

  // requester_shortcuts.cpp
  enum class Attempt : std::uint8_t { kUsePackets, kProgressed, kWait };
  Attempt try_shortcut(Send& send);
  Shortcut copy_part(const Send& send, const OneSided& operation);
  Shortcut apply_atomic(const Send& send, const OneSided& operation);

  // batches.cpp
  void start_batches();
  bool may_go_in_pieces(const Send& send) const;
  void note_written(const Send& send);
  bool goes_in_batches(const Send& send, std::uint32_t index) const;
  bool admit_to_batch(Send& send, std::uint32_t index);

  // loans.cpp
  bool may_lend(const Send& send, std::uint32_t index);
  std::uint32_t count_companions() const;
  bool lend(Send& send, std::uint32_t index);
  void pause_lending();

  // tail_loss.cpp
  void time_answer_to(wire::Psn psn, Link& link);
  void learn_from_answer();
  void on_overdue();
  void send_probe();
  void repeat(wire::Psn psn);

  // requester_responses.cpp
  void on_ack(const wire::Header& header);
  void on_not_ready(const wire::Header& header);
  void on_refusal(const wire::Header& header);
  void on_fetched(const wire::Packet& packet);
  bool acknowledge_before(wire::Psn psn);
  void advance(std::uint32_t packets);
  void note_progress();
  void note_loss();
  void recover_lost_response();
  void rewind();
  void start_again_with_one();
  std::uint32_t position_of(wire::Psn psn) const;
  void restart_timer();
  void succeed();
  void fail(std::uint32_t position, Outcome outcome, const Reason& reason);
  void count_success(const SendRequest& request, std::uint32_t length);
  void report(const SendRequest& request, std::uint32_t length, Outcome outcome);

  bool awaits_answer() const { return unanswered_psn_ != sent_psn_; }

  QueuePair& qp_;
  SendQueue queue_;
  std::uint32_t next_ = 0;  // The position of the send that next_psn_ lies in, or will start.

  // In circular order. After a loss, next_psn_ goes back to unanswered_psn_.
  wire::Psn unanswered_psn_;
  wire::Psn next_psn_;
  wire::Psn sent_psn_;  // The first that has never been sent.

  std::uint32_t burst_packets_ = 0;
  std::uint32_t burst_left_ = 0;  // Packets that are admitted and not yet sent.
  std::uint32_t batch_packets_ = 0;
  std::uint32_t batch_left_ = 0;  // Packets that would fill the batch that this turn has begun.
  struct {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint32_t key = 0;
  } written_;  // A range that the peer has let us write.
  std::uint32_t shortcut_offset_ = 0;
  std::uint32_t fetches_out_ = 0;
  Window::Share share_;
  std::uint32_t loan_pause_ = 4;
  std::uint32_t loans_to_skip_ = 0;

  Timer timer_;
  Nanoseconds ack_timeout_ = 0;
  Nanoseconds timeout_left_ = 0;  // When the timer was started.
  Nanoseconds timed_at_ = 0;      // When timed_psn_ was sent; zero if no packet is being timed.
  Nanoseconds probed_at_ = 0;     // When silence last made us repeat; zero after progress.
  wire::Psn timed_psn_;
  bool probe_due_ = false;
  std::uint8_t retries_left_ = 0;
  std::uint8_t rnr_retries_left_ = 0;
  bool waiting_for_receiver_ = false;  // The timer runs for an RNR NAK.
  bool one_at_a_time_ = false;  // The peer may not be listening: one packet, until it answers.
  bool recovering_ = false;     // A lost response has been asked for again.
};

}  // namespace anyverbs::engine
