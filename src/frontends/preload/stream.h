// A TCP socket. Its connection is always the kernel's, and a lane runs beside it for as long as
// both ends can use one. Each direction goes from TCP to the lane at most once, and back at most
// once:
//
//   HELLO   The client names the TCP connection that the lane belongs to.
//   READY   This end will look at the lane when it reads. The server says so first.
//   COUNT   So many bytes have gone by TCP; those that follow come by the lane.
//   (end)   The lane is shut down; whatever follows, the end of the stream too, comes by TCP.
#pragma once

#include "leftover.h"
#include "socket.h"

namespace anyverbs::preload {

struct Hello {
  static constexpr std::array<char, 4> kMark{'A', 'V', 'L', '1'};

  std::array<char, 4> mark = kMark;
  IpAddress client;
  IpAddress server;
  std::uint16_t client_port = 0;  // Both in network order.
  std::uint16_t server_port = 0;

  auto operator<=>(const Hello&) const = default;
};

class Stream final : public Socket {
 public:
  void on_use() override;
  bool is_diverted() const override;
  Sources sources(short events) const override;
  short readiness(short events, short from_kernel, short from_other) override;
  Count transfer(Direction direction, msghdr& message, int flags) override;
  void note_kernel_bytes(Direction direction, std::size_t bytes) override {
    by_kernel_[direction] += bytes;
  }
  int unread_bytes(int in_kernel_queue) override;
  bool is_stream() const override { return true; }
  void after_connect(const sockaddr& peer) override;
  void before_shutdown(int how) override;
  void on_closing(int descriptor, bool is_last) override;
  void after_fork_in_child() override;

  // stream_handshake.cpp
  void listen();
  bool is_listener() const { return role_ == Role::kListener; }
  void after_accept(int accepted);
  // For the usher.
  void attach(std::shared_ptr<Lane> lane);
  void on_lane_event(std::uint32_t events);
  void on_kernel_hang_up();
  void give_up_unless_connected();

  // Going back to the kernel. The first ends what we send by the lane; the second takes in what the
  // peer has sent, and says whether all is done.
  void withdraw();
  bool settle();
  const std::shared_ptr<Lane>& lane() const { return lane_; }
  // The stream cannot be kept whole.
  void give_up();
  // After settling, for readers that do not call us.
  void relay_leftover();
  void log_totals();

 private:
  enum class Role : std::uint8_t { kFresh, kListener, kClient, kServer };
  enum class In : std::uint8_t {
    kKernel,
    kUndecided,    // We have said READY.
    kKernelUntil,  // We know the COUNT, and have not read so many.
    kLane,
    kLeftover,
    kSuspect,  // The lane broke. The stream may end, but may not go on.
    kDone,
  };
  enum class Out : std::uint8_t { kKernel, kLane, kDone };

  // stream_handshake.cpp
  void offer();
  void shake_hands(bool by_program);
  void decline();

  void note_silence();
  void await_delivery();
  Count send(const msghdr& message);
  Count receive(msghdr& message, int flags);
  Count receive_undecided(msghdr& message, int flags);
  Count peek_across_seams(const msghdr& message);
  Count receive_from_kernel(const msghdr& message, int flags, std::uint64_t most);
  void end_lane_input(Count error);
  void note_lane_end();
  void note_change();
  void release_lane();

  Role role_ = Role::kFresh;
  std::optional<Hello> name_;
  std::shared_ptr<Lane> lane_;
  std::uint64_t ticket_ = 0;  // The usher's for the lane.
  bool has_tried_lane_ = false;
  bool hello_is_due_ = false;
  bool peer_is_ready_ = false;
  bool lane_has_ended_ = false;  // Though it may have bytes left.
  bool deaf_ = false;
  int holds_ = 0;  // While there are any, a change has no consequences.

  In in_ = In::kKernel;
  Out out_ = Out::kKernel;
  std::uint64_t count_ = 0;
  std::uint64_t count_sent_at_ = 0;  // In the lane's bytes.
  std::array<std::uint64_t, 2> by_kernel_{};
  std::array<std::uint64_t, 2> by_lane_{};
  std::vector<std::byte> gathered_;  // The leftover, while it is being taken in.
  std::unique_ptr<Leftover> leftover_;
};

}  // namespace anyverbs::preload
