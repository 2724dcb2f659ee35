// Everything that the engine needs from its host, be that a process, a simulation or a driver.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/completion.h"
#include "wire/network_header.h"

namespace anyverbs::engine {

class CompletionQueue;
class Link;
class QueuePair;
class ReceiveQueue;
struct Region;

// Used only when an object is created.
class Allocator {
 public:
  // Aligned for any type; null if there is no memory.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) = 0;

 protected:
  ~Allocator() = default;
};

struct Atomic {
  bool swaps = false;  // Compare-and-swap, or else fetch-and-add.
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;
};

// Reaches registered memory. Its owner may have unmapped it, and then a call returns false.
class UserMemory {
 public:
  virtual bool copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  // Other threads see the last byte only after all that was written before it.
  virtual bool copy_last_byte_last(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  // `word` is aligned to 8 bytes.
  virtual bool apply(const Atomic& atomic, std::byte* word, std::uint64_t& original) = 0;

 protected:
  ~UserMemory() = default;
};

// A sentence for the log: a printf format, and the numbers for its %llu and %llx.
struct Reason {
  const char* format = nullptr;
  unsigned long long first = 0;
  unsigned long long second = 0;
};

enum class QpEvent : std::uint8_t {
  kEstablished,
  kFatal,
  kInvalidRequest,
  kAccessViolation,
  kLastReceiveTaken,
  kDrained,
};

// Is told what happens. It must not call back into the engine, but to report what it has done
// itself (QueuePair::complete_for_host).
class Observer {
 public:
  virtual void on_notification(CompletionQueue& cq) = 0;
  // A completion is about to join a queue that is shared with the host.
  virtual void before_completion(CompletionQueue& /*cq*/) {}
  virtual void on_overflow(CompletionQueue& cq) = 0;
  virtual void on_limit_reached(ReceiveQueue& shared_queue) = 0;
  virtual void on_event(QueuePair& qp, QpEvent event) = 0;
  // The queue pair's state or attributes are about to change, and have changed.
  virtual void before_change(QueuePair& /*qp*/) {}
  virtual void on_change(QueuePair& qp) = 0;
  virtual void on_failure(QueuePair& qp, Outcome outcome, const Reason& reason) = 0;
  virtual void on_drop(QueuePair& qp, const Reason& reason) = 0;
  // A memory window has been bound, and is about to be unbound.
  virtual void on_bound(const Region& /*window*/) {}
  virtual void on_unbinding(const Region& /*window*/) {}

 protected:
  ~Observer() = default;
};

// Where an address handle leads.
struct Destination {
  wire::Route route;
  bool local = false;  // On this host, through shared memory.
};

class Network {
 public:
  // The link for one UD message, or null if nothing is there. It stays valid while it has waiters.
  virtual Link* link_to(const Destination& destination, std::uint32_t qp_number) = 0;

 protected:
  ~Network() = default;
};

class Randomness {
 public:
  virtual std::uint32_t next_random() = 0;

 protected:
  ~Randomness() = default;
};

struct Environment {
  Allocator& allocator;
  UserMemory& memory;
  Observer& observer;
  Network& network;
  Randomness& randomness;
};

}  // namespace anyverbs::engine
