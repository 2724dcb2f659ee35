// What an rsocket's number stands for. No call here waits: waiting.h does that for all kinds.
#pragma once

#include <memory>
#include <vector>

#include "sockets/addresses.h"
#include "sockets/cursor.h"
#include "sockets/options.h"

namespace anyverbs::sockets {

// An event of our own: all that a finished stream has sent has reached the peer.
inline constexpr short kDrained = 0x4000;

class Observer {
 public:
  // Some of `events` may have come about.
  virtual void on_change(short events) = 0;

 protected:
  ~Observer() = default;
};

class Watchable {
 public:
  static constexpr short kAnything = -1;

  void watch(Observer& observer) { observers_.push_back(&observer); }
  void forget(Observer& observer) { std::erase(observers_, &observer); }
  void announce(short events = kAnything) const {
    for (Observer* const observer : observers_) observer->on_change(events);
  }

 private:
  std::vector<Observer*> observers_;
};

struct Received {
  Place source;
  std::size_t whole_bytes = 0;  // Of a datagram.
};

class Socket : public Watchable {
 public:
  Socket(KernelSocket kernel, int domain, int kind)
      : family{domain}, type{kind}, kernel_{std::move(kernel)} {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  virtual ~Socket() = default;

  int number() const { return number_of(kernel_); }
  // Threads that wait on it may keep the object for a moment longer.
  bool is_closed() const { return !kernel_; }
  // Gives up all but the number, and tells no observer.
  virtual void release() = 0;
  void close() {
    release();
    kernel_ = {};
    announce();
  }

  // As poll reports them, wanted or not.
  virtual short readiness() = 0;

  virtual void bind(const Place& /*own*/) { throw Failure{ENOTSOCK}; }
  virtual Count connect(const Place& /*peer*/) { return -ENOTSOCK; }
  virtual Place own_place() { throw Failure{ENOTSOCK}; }
  virtual Place peer_place() { throw Failure{ENOTSOCK}; }
  virtual Count shutdown(int /*how*/) { return -ENOTSOCK; }
  virtual Count send(Cursor& /*from*/, int /*flags*/, const Place* /*to*/) { return -ENOTSOCK; }
  virtual Count receive(Cursor& /*to*/, bool /*peek*/, Received& /*about*/) { return -ENOTSOCK; }
  // SO_ERROR.
  virtual int take_error() { return 0; }
  virtual void set_option(int /*level*/, int /*name*/, OptionValue /*value*/) {
    throw Failure{ENOTSOCK};
  }
  virtual socklen_t get_option(int /*level*/, int /*name*/, std::span<std::byte> /*room*/) {
    throw Failure{ENOTSOCK};
  }

  const int family;
  const int type;
  Options options;
  bool nonblocking = false;
  bool close_on_exec = false;  // Only reported: no rsocket outlives an exec.

 protected:
  const KernelSocket& kernel() const { return kernel_; }

 private:
  KernelSocket kernel_;
};

}  // namespace anyverbs::sockets
