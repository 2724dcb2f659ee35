// A UDP socket. An rsocket adopts it once it has to do with a group or port that the user has
// named.
#pragma once

#include "socket.h"

namespace anyverbs::preload {

class Datagrams final : public Socket {
 public:
  void on_use() override;
  bool is_diverted() const override { return is_wanted_ || may_join_; }
  Sources sources(short events) const override;
  short readiness(short events, short from_kernel, short from_other) override;
  Count transfer(Direction direction, msghdr& message, int flags) override;
  int unread_bytes(int in_kernel_queue) override;
  bool is_stream() const override { return false; }
  void after_bind() override;
  void after_connect(const sockaddr& peer) override;
  void after_option(int level, int name, const void* value, socklen_t size) override;
  void before_shutdown(int how) override;
  void on_closing(int descriptor, bool is_last) override;
  void after_fork_in_child() override;
  // From now on it hears only ordinary UDP.
  void hand_over();
  // The child may be the one to read, so nothing is read ahead until the next use.
  void before_fork();
  void warn_if_inheritable() const;
  void log_totals() const;

 private:
  struct Option {
    int level;
    int name;
    std::vector<std::byte> value;
  };

  void reconsider();
  void adopt();
  void apply(const Option& option);
  Count send(const msghdr& message);

  std::shared_ptr<Lane> lane_;
  bool is_wanted_ = false;
  bool has_failed_ = false;
  bool stands_aside_ = false;
  // What the program has asked for in vain, until the log has said so.
  const char* lacks_ = nullptr;
  bool may_join_ = false;  // It is bound where a named group could be heard.
  bool peer_is_named_ = false;
  std::vector<Option> options_;  // For an rsocket that comes later, as in a forked child.
  std::array<std::uint64_t, 2> totals_{};
};

}  // namespace anyverbs::preload
