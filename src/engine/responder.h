// The receiving half of a queue pair: executes each request once, in order, and on RC answers it.
#pragma once

#include <cstdint>

#include "base/list.h"
#include "engine/limits.h"
#include "engine/receive_queue.h"
#include "wire/network_header.h"
#include "wire/packet.h"

namespace anyverbs::engine {

struct QpSetup;

class Responder {
 public:
  explicit Responder(QueuePair& qp);

  // Writes the real sizes back into `setup`.
  Status allocate(QpSetup& setup);
  ReceiveQueue& queue() { return own_queue_; }
  wire::Psn expected_psn() const { return expected_psn_; }

  void start();
  // Both send what is owed for requests that have run. Then the first completes the posted
  // receives as flushed, and the second forgets them.
  void stop();
  void reset();
  void flush();

  void on_request(const wire::Packet& packet);
  void on_datagram(const wire::Packet& packet, const wire::Route& route);

  bool owes_reply() const { return ack_due_ || responses_head_ != responses_tail_; }
  void transmit();

  bool holds_ack() const { return holding_ack_.linked(); }
  // The program posted a send. One for each message received is a conversation.
  void note_reply() {
    if (std::exchange(awaiting_reply_, false) && exchanges_ < exchanges_to_hold_) ++exchanges_;
  }
  void note_held_in_vain();

  // plain_sends.h and .cpp
  template <class ItsLink>
  void send_held_ack(ItsLink& link);
  bool on_plain_send(const wire::Packet& packet);

 private:
  // An answer to a READ or an atomic that is not yet wholly sent.
  struct Response {
    Segment source;  // What is left of a READ.
    std::uint64_t original = 0;
    Domain domain = 0;
    wire::Psn psn;
    bool atomic = false;
    bool repeat = false;
    bool begun = false;
  };
  struct AtomicResult {
    std::uint64_t original = 0;
    wire::Psn psn;
  };

  // responder_requests.cpp. Those that return bool say whether the packet was executed.
  bool accept_sequence(const wire::Header& header);
  void start_request(const wire::OpcodeTraits& traits);
  void finish_request(const wire::Header& header);
  Reason check_shape(const wire::Packet& packet) const;
  Reason check_path_mtu(const wire::Packet& packet) const;
  ReceiveQueue* find_xrc_queue(std::uint32_t number) const;
  bool choose_xrc_queue(std::uint32_t number);
  void forget_receive_of_lost_queue();
  bool execute_send(const wire::Packet& packet);
  bool execute_write(const wire::Packet& packet);
  bool execute_fetch(const wire::Header& header);
  void on_duplicate(const wire::Header& header);
  bool take_receive();
  Transfer rest_of_receive() const;
  bool store(wire::Bytes bytes);
  void deliver(const wire::Header& header, Completed what,
               Completion::Network network = Completion::Network::kUnknown);
  void fail_receive(Outcome outcome, wire::Syndrome nak, const Reason& reason);
  bool refuse(wire::Syndrome nak, const Reason& reason, bool as_violation = false);
  std::uint32_t packets_for(std::uint32_t bytes) const;

  // loans.cpp
  void on_loan(const wire::Packet& packet);
  bool are_well_formed(const wire::Header& header, std::span<const Segment> parts) const;
  bool borrow_together(std::span<const Segment> parts);
  bool borrow(const Segment& part);

  // responder_replies.cpp
  void acknowledge(bool may_hold);
  void reject(wire::Syndrome nak);
  void respond(const Response& response);
  bool send_response(Response& response);
  void send_ack();
  void settle_debts();

  QueuePair& qp_;
  ReceiveQueue own_queue_;
  // On XRC each packet chooses these, and they are not used between packets.
  ReceiveQueue* queue_;
  CompletionQueue* cq_;
  Domain domain_;
  std::uint32_t xrc_queue_ = 0;

  wire::Psn expected_psn_;
  std::uint32_t message_count_ = 0;
  bool rejected_ = false;  // A NAK stands for expected_psn_, so later packets draw no other.

  // The message that is arriving; kUnknown between messages.
  wire::Operation operation_ = wire::Operation::kUnknown;
  bool has_receive_ = false;
  std::uint32_t offset_ = 0;
  Segment write_target_;

  // An ACK or NAK goes after the responses, since it would otherwise report them lost.
  bool ack_due_ = false;
  wire::Syndrome syndrome_ = wire::Syndrome::kAck;
  std::uint32_t responses_head_ = 0;
  std::uint32_t responses_tail_ = 0;

  Hook<QueuePair> holding_ack_;
  bool awaiting_reply_ = false;
  std::uint32_t exchanges_ = 0;
  std::uint32_t exchanges_to_hold_ = 2;

  std::uint64_t atomic_count_ = 0;
  Receive receive_;
  Buffer<Response> responses_;  // On RC, these two have kMaxReads entries.
  Buffer<AtomicResult> atomic_results_;
};

}  // namespace anyverbs::engine
