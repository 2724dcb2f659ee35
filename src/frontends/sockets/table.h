// A process's rsockets. A forked child starts with none.
#pragma once

#include <unordered_map>

#include "sockets/reactor.h"
#include "sockets/socket.h"
#include "sockets/waiting.h"

namespace anyverbs::sockets {

class Table {
 public:
  // Never destroyed: programs use sockets in their static destructors.
  static Table& get();

  Reactor& reactor() { return reactor_; }
  Waiting& waiting() { return waiting_; }

  // Returns its number.
  int add(std::shared_ptr<Socket> socket);
  // Null if it is no rsocket.
  std::shared_ptr<Socket> find(int number) const;
  std::shared_ptr<Socket> at(int number) const;
  void close(int number);
  // Call it once a device is open, so that this comes before the device's own end.
  static void finish_streams_at_exit();

 private:
  explicit Table(const Table* parents) : parents_{parents} {}

  static void finish_streams();

  Reactor reactor_;
  Waiting waiting_{reactor_};
  std::unordered_map<int, std::shared_ptr<Socket>> sockets_;
  [[maybe_unused]] const Table* parents_;  // Keeps leak checkers quiet.
};

}  // namespace anyverbs::sockets
