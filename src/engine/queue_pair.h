// A queue pair: its state, and the requester and responder that do its work.
#pragma once

#include <cstdint>

#include "base/list.h"
#include "engine/completion_queue.h"
#include "engine/counters.h"
#include "engine/engine.h"
#include "engine/qp_attributes.h"
#include "engine/receive_queue.h"
#include "engine/requester.h"
#include "engine/responder.h"

namespace anyverbs::engine {

struct QpSetup {
  wire::Transport transport = wire::Transport::kRc;
  std::uint32_t number = 0;  // Not one that the engine already has.
  Role role = Role::kBoth;
  Domain domain = 0;  // For an XRC responder, its XRC domain.
  CompletionQueue* send_cq = nullptr;
  CompletionQueue* receive_cq = nullptr;
  ReceiveQueue* shared_queue = nullptr;
  SendQueue::Shape sends;
  std::uint32_t receive_depth = 0;
  std::uint32_t receive_segments = 0;
  std::uint32_t datagram_mtu = 0;  // The longest UD message.
  bool signal_all = false;
};

class QueuePair {
 public:
  QueuePair(Engine& engine, const QpSetup& setup);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  ~QueuePair();

  // Call once, before anything else.
  Status allocate();

  std::uint32_t number() const { return setup_.number; }
  std::uint32_t serial() const { return serial_; }
  wire::Transport transport() const { return setup_.transport; }
  // With the sizes that the queues really have.
  const QpSetup& setup() const { return setup_; }
  const QpAttributes& attributes() const { return attributes_; }
  const QpCounters& counters() const { return counters_; }
  wire::Psn next_send_psn() const { return requester_.next_new_psn(); }
  wire::Psn next_receive_psn() const { return responder_.expected_psn(); }
  // What may be in flight to the peer's host, in bytes of payload, and how long an answer takes.
  // Zero where they do not apply, or are not known yet.
  std::uint32_t congestion_window() const;
  Nanoseconds round_trip() const;
  bool receives() const {
    return attributes_.state >= QpState::kReadyToReceive && attributes_.state != QpState::kError;
  }
  // In SQD, while messages that had started are not finished.
  bool draining() const { return draining_; }
  bool send_queue_is_full() const { return requester_.queue().full(); }
  std::uint32_t unfinished_sends() const { return requester_.unfinished(); }

  // All or nothing.
  Status modify(const QpChange& change);
  // Call last, if its completion queues outlive it. Its completions can still be polled.
  void close();

  Status post_receive(std::uint64_t id, SegmentList segments);
  // Finishes a request by a shortcut, without queueing it, if the queue is idle and nothing stands
  // in the way. Otherwise it must be posted, and meets any error then.
  bool run_at_once(const SendRequest& request, SegmentList segments) {
    return segments.size() == 1 && requester_.run_at_once(request, segments[0]);
  }
  // Queues a request. Follow one or several with start_sending().
  Status post_send(const SendRequest& request, SegmentList segments,
                   const Destination* destination = nullptr);
  // Takes back the last `count` requests, if start_sending() has not followed them.
  void retract_sends(std::uint32_t count) {
    requester_.queue().retract(requester_.queue().tail() - count);
  }
  void start_sending();

  // A faster way to post a SEND of one segment with no immediate data, fence or key to invalidate,
  // if this is true. It needs plain_sends.h, and `link` is the queue pair's own.
  bool sends_plainly() const {
    return attributes_.state == QpState::kReadyToSend && transport() == wire::Transport::kRc;
  }
  // Sends it now, or else it must be posted. Follow with finish_sending() or start_sending().
  bool send_at_once(const SendRequest& request, const Segment& data, auto& link) {
    return requester_.send_at_once(request, data, link);
  }
  void finish_sending(auto& link) {
    responder_.note_reply();
    if (responder_.holds_ack()) responder_.send_held_ack(link);
  }

  // After run_at_once(), and until the next post or change, the host may run such requests itself.
  std::uint32_t send_queue_room() const { return requester_.queue().room(); }
  void count_for_host(Shortcut route, std::uint64_t operations, std::uint64_t bytes);
  void complete_for_host(std::uint64_t id, Completed what, std::uint32_t length);

 private:
  friend class Engine;
  friend class Requester;
  friend class Responder;

  bool reliable() const { return reliable_; }
  bool sends() const {
    return attributes_.state == QpState::kReadyToSend || attributes_.state == QpState::kDraining;
  }
  Status check_unreliable(const SendRequest& request, const Destination* destination) const;
  void check_drained();
  Observer& observer() const { return engine_.environment().observer; }

  void receive(const wire::Packet& packet, const wire::Route* route);
  Reason check_origin(const wire::Header& header, const wire::Route* route) const;
  void on_timer() { requester_.on_timer(); }

  // congestion_notices.cpp
  void on_congestion_mark(wire::Opcode opcode);
  void on_congestion_notice();

  // One turn at sending, of bounded length.
  void transmit();
  bool sent_this_turn() const { return turn_left_ != kTurnPackets; }
  // False, with another turn booked, if this one is used up.
  bool turn_continues();
  void count_step(std::uint32_t packets = 1);
  // Starts a packet to the connected peer, or books a turn for when the link has room.
  std::byte* start_packet(wire::Header& header, std::uint32_t payload_bytes);
  void finish_packet(Link& link);
  // Fills the payload first. If the access is refused, the packet is not sent.
  Reason finish_packet_from(Link& link, const Transfer& source, std::span<std::byte> payload);

  void complete(CompletionQueue& cq, const Completion& completion, bool solicited = false);
  void drop(const Reason& reason);
  // Enters `state`, which is one of the two error states, and flushes what that stops.
  void fail(QpState state);
  void reset();

  static constexpr std::uint32_t kTurnPackets = 64;

  Engine& engine_;
  QpSetup setup_;
  QpAttributes attributes_;
  wire::Route route_;  // As in the attributes, but for ECN.
  const bool reliable_;
  bool draining_ = false;
  std::uint32_t serial_ = 0;  // Unlike the number, it does not come round again soon.
  std::uint32_t mtu_ = 0;     // Payload bytes per packet.
  std::uint32_t turn_left_ = kTurnPackets;
  bool entered_window_ = false;  // In this turn.
  bool established_ = false;
  bool lost_completion_ = false;
  Nanoseconds next_notice_at_ = 0;
  Hook<QueuePair> ready_{this};
  Hook<QueuePair> waiting_for_room_{this};
  Hook<QueuePair> waiting_for_window_{this};
  QpCounters counters_;
  Requester requester_;
  Responder responder_;
};

}  // namespace anyverbs::engine
