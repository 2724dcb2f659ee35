// A thread that brings lanes and their streams together, and that answers a peer who is going back
// to TCP while the program is busy elsewhere.
#pragma once

#include <map>

#include "stream.h"

namespace anyverbs::preload {

class Usher {
 public:
  // A forked child makes its own.
  static Usher& get();
  static void after_fork_in_child();

  // These return a ticket.
  std::uint64_t watch_listener(const std::shared_ptr<Lane>& lane);
  std::uint64_t watch(const std::shared_ptr<Stream>& stream, bool is_offer);
  // From now on it sleeps through the lane's traffic. `socket` is watched too, unless it is -1.
  void watch_only_the_end(std::uint64_t ticket, int socket);
  void forget(std::uint64_t ticket);

  void expect(const Hello& name, const std::shared_ptr<Stream>& stream);
  void stop_expecting(const Hello& name, const Stream& stream);

  // A server that has not answered is asked less and less often.
  bool may_offer(const Hello& name);
  void note_answer(const Hello& name, bool has_lanes);

 private:
  enum class Kind : std::uint8_t { kListener, kStranger, kStream };
  struct Watch {
    Kind kind;
    std::shared_ptr<Lane> lane;
    std::weak_ptr<Stream> stream;
    std::optional<Hello> name;  // A stranger's, once it has said.
  };
  struct Server {
    bool has_lanes = false;
    Nanoseconds pause = 0;
    Nanoseconds ask_at = 0;
  };
  // Set in the ticket of an event from the kernel's socket.
  static constexpr std::uint64_t kFromKernel = std::uint64_t{1} << 63;

  explicit Usher(const Usher* parents) : parents_{parents} {}

  std::uint64_t add(Watch watch, std::uint32_t events, bool expires);
  [[noreturn]] void run();
  void serve(const epoll_event& event);
  void greet(std::uint64_t ticket, Watch& stranger, std::uint32_t events);
  void introduce(std::uint64_t ticket, Stream& stream);
  int expire();

  std::shared_ptr<Lane> set_;
  std::uint64_t last_ticket_ = 0;
  std::map<std::uint64_t, Watch> watches_;
  std::map<std::uint64_t, Nanoseconds> expiries_;  // Tickets and times rise together.
  std::map<Hello, std::weak_ptr<Stream>> expected_;
  std::map<Hello, std::uint64_t> strangers_;
  std::map<std::pair<IpAddress, std::uint16_t>, Server> servers_;
  [[maybe_unused]] const Usher* parents_;  // Keeps leak checkers quiet.
};

}  // namespace anyverbs::preload
