// Events on their way from an id, through its channel, to the program and back.
#pragma once

#include <rdma/rdma_cma.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/list.h"
#include "base/result.h"
#include "os/event_signal.h"
#include "private/table.h"
#include "process.h"

namespace anyverbs::rdmacm {

class Mailbox;

class Event : public rdma_cm_event {
 public:
  explicit Event(rdma_cm_event_type type, int outcome = 0);

  // Keeps a copy, and points `param` at it.
  void set_private_data(table::PrivateData data);
  // Makes it report `error` instead, and tells the log why.
  void turn_into_failure(rdma_cm_event_type type, Error error);
  // Frees an event that the program has taken.
  static void acknowledge(Event* event);

  std::uint64_t membership = 0;  // Which of its id's joins a multicast event reports.

 private:
  friend class Channel;
  friend class Mailbox;

  Mailbox* mailbox_ = nullptr;
  Hook<Event> in_channel_{this};
  Hook<Event> in_mailbox_{this};
  std::array<std::byte, UINT8_MAX> private_data_{};
};

// The program, its ids and its waiting threads each keep a channel alive.
class Channel : public rdma_event_channel, public std::enable_shared_from_this<Channel> {
 public:
  static Result<std::shared_ptr<Channel>> create(Process& process);
  // Does not read `given`. A program's event thread often comes back for more just as its main
  // thread destroys the channel. Linux takes so long to destroy that the call is nearly always
  // first, and sleeps for good; so such a thread gets a channel that stays silent.
  static Result<std::shared_ptr<Channel>> find(const rdma_event_channel* given);
  explicit Channel(Process& process) : rdma_event_channel{-1}, process_{process} {}
  ~Channel();

  Process& process() const { return process_; }
  void lend_to_program() { programs_share_ = shared_from_this(); }
  void take_from_program();

  // The oldest event, which must be acknowledged. Waits as a read of the descriptor would.
  Result<Event*> take();

 private:
  friend class Mailbox;

  Event* take_if_any();
  // These need the events mutex.
  void push(Event& event);
  void remove(Event& event);

  Process& process_;
  os::EventSignal signal_;
  List<Event> events_;
  std::shared_ptr<Channel> programs_share_;
};

// One id's events: those that wait on its channel, and the count of those that the program holds.
class Mailbox {
 public:
  explicit Mailbox(Process& process) : process_{process} {}

  // The events that wait move along.
  void move_to(std::shared_ptr<Channel> channel);
  void post(std::unique_ptr<Event> event);
  // The oldest that the program has not taken, or null.
  std::unique_ptr<Event> withdraw();
  void withdraw_join(std::uint64_t membership);
  bool has_waiting() const;
  // For the events that have been taken so far.
  void wait_for_acknowledgements();

 private:
  friend class Channel;
  friend class Event;

  Process& process_;
  std::shared_ptr<Channel> channel_;
  List<Event> waiting_;
  std::uint64_t taken_ = 0;
  std::uint64_t acknowledged_ = 0;
};

}  // namespace anyverbs::rdmacm
