// One stream, from its first message to its last. It ends, and fails, as a TCP connection does.
#pragma once

#include <deque>

#include "sockets/socket.h"
#include "sockets/stream/protocol.h"

namespace anyverbs::sockets {

// An id for a stream with these options. It is not bound yet.
Owned<rdma_cm_id> create_stream_id(Reactor& reactor, EventTarget& target, const Options& options);

class Connection final : public EventTarget, public Orphan, Queues::Client {
 public:
  enum class State : std::uint8_t { kOpening, kOpen, kNeverOpened };

  // `observer` hears of every change, until close().
  Connection(Reactor& reactor, Owned<rdma_cm_id> id, Options options, Observer& observer);
  ~Connection() override;

  // connection_setup.cpp
  void connect(const os::SocketAddress& peer);
  void accept(std::span<const std::byte> request);
  void on_event(const rdma_cm_event& event) override;

  void report_to(Observer& observer) { observer_ = &observer; }
  void set_options(const Options& options);
  State state() const { return state_; }
  // Both ways, as in TCP's CLOSED and TIME-WAIT.
  bool has_ended() const { return reset_ || (finished_ && peer_finished_); }
  bool is_drained() const override { return !alive_ || (signals_.empty() && queues_->idle()); }
  bool awaits_peer() const override {
    return alive_ && protocol_->closes_together() && !has_ended();
  }
  const Place& own_place() const { return own_; }
  const Place& peer_place() const { return peer_; }
  anyverbs_stream_info info() const;
  int take_error() { return std::exchange(error_, 0); }

  short readiness() const;

  // All that follows is for one that has opened.

  Count send(Cursor& from);
  Count receive(Cursor& to, bool peek);
  void shutdown(int how);
  void map(std::span<std::byte> memory, bool writable, std::uint64_t offset);
  void unmap(std::span<std::byte> memory) { protocol_->unmap(memory); }
  Count write(Cursor& from, std::uint64_t offset);

  // In any state. It lives on until it has said its last.
  static void close(std::unique_ptr<Connection> connection);

 private:
  using Signal = Protocol::Signal;

  // connection_setup.cpp
  void prepare();
  void request();
  void open();
  void fail_to_open(int error);
  void handle_while_opening(const rdma_cm_event& event);

  void on_received(const ibv_wc& completion, std::span<const std::byte> bytes) override;
  void on_failure(ibv_wc_status status) override;
  void after_completions() override;
  // Why nothing can be sent, negated; or zero.
  Count refusal();
  // What is sent to a peer that has closed seems to succeed, and brings a reset.
  Count send_into_void(const Cursor& from);
  void take(Signal signal);
  void note_reset(int error);
  void reset(int error);
  void on_broken(int error);
  void signal(Signal signal);
  void advance();
  void announce();
  void make_room();
  void keep_alive();

  Reactor& reactor_;
  Options options_;
  Observer* observer_;
  Inbound inbound_;
  Owned<rdma_cm_id> id_;
  std::unique_ptr<Protocol> protocol_;
  std::unique_ptr<Queues> queues_;
  Place own_;
  Place peer_;

  State state_ = State::kOpening;
  bool requested_ = false;
  std::vector<std::pair<ibv_wc, std::vector<std::byte>>> early_;  // Messages, until it opens.
  bool alive_ = false;                                            // Messages can pass.
  bool deaf_ = false;                                             // SHUT_RD.
  bool finished_ = false;
  bool peer_finished_ = false;
  bool peer_closed_ = false;
  bool reset_ = false;
  bool broken_ = false;
  bool closed_ = false;
  bool released_ = false;
  int error_ = 0;
  std::deque<Signal> signals_;  // Those that have yet to be sent.
  std::uint64_t bytes_sent_ = 0;
  std::uint64_t bytes_delivered_ = 0;
  std::uint32_t link_ = 0;
  std::uint32_t peer_user_ = ANYVERBS_NO_USER;

  short news_ = 0;  // Events that the observer has yet to hear of.
  bool was_full_ = false;
  std::uint64_t taken_when_full_ = 0;
  std::uint64_t traffic_when_asked_ = 0;
  Reactor::Timer growth_{reactor_, [this] { make_room(); }};
  Reactor::Timer keep_alive_{reactor_, [this] { keep_alive(); }};
  Reactor::Timer lingering_{reactor_, [this] { on_broken(ETIMEDOUT); }};
};

}  // namespace anyverbs::sockets
