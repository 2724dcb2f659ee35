// The transport engine: the tables that lead to queue pairs and regions, and the order in which
// queue pairs get to send. It does no I/O and takes no lock; its host makes one call at a time:
//
//   receive()   for each packet that arrives,
//   advance()   when next_deadline() has come,
//   transmit()  after either, and again for as long as it finds work,
//
// and flushes its links after transmit() and after QueuePair::start_sending().
#pragma once

#include <cstdint>

#include "base/list.h"
#include "base/result.h"
#include "engine/counters.h"
#include "engine/environment.h"
#include "engine/link.h"
#include "engine/receive_queue.h"
#include "engine/regions.h"
#include "engine/table.h"
#include "engine/timers.h"
#include "wire/packet.h"

namespace anyverbs::engine {

class Engine {
 public:
  explicit Engine(const Environment& environment);

  const Environment& environment() const { return environment_; }
  Regions& regions() { return regions_; }
  const Activity& activity() const { return activity_; }
  std::uint32_t queue_pair_count() const { return queue_pairs_.size(); }
  // Null if there is none.
  QueuePair* queue_pair(std::uint32_t number) const { return queue_pairs_.find(number); }
  bool has_queue_pair(std::uint32_t number) const { return queue_pair(number) != nullptr; }

  // Gives `queue` its number. It must stay where it is until it is removed.
  Status add_xrc_queue(ReceiveQueue& queue);
  void remove_xrc_queue(ReceiveQueue& queue);

  // `route` is null for a packet from a connected peer on a local link.
  // False if there is no such queue pair.
  bool receive(const wire::Packet& packet, const wire::Route* route);
  // Faster, for the commonest packets. If it returns false, `bytes` must be parsed and received.
  bool receive_plain(wire::Bytes bytes, const wire::Route* route);

  // Gives each queue pair that has something to send one turn.
  void transmit() {
    if (!ready_.empty() || !congested_.empty()) give_turns();
  }
  bool has_ready_work() const { return !ready_.empty(); }

  void advance(Nanoseconds now);
  Nanoseconds next_deadline() const;

  // In request-and-reply traffic an ACK is held, to leave with the reply. The host must release it
  // within about a millisecond, and says so if the wait turned out to be in vain.
  bool holds_acks() const { return !holding_acks_.empty(); }
  void release_acks(bool in_vain);

 private:
  friend class QueuePair;
  friend class Requester;
  friend class Responder;

  Status add(QueuePair& qp);
  void remove(QueuePair& qp);
  void make_ready(QueuePair& qp);
  // Park `qp` until `link` has room, and until its window has.
  void wait_for_room(Link& link, QueuePair& qp);
  void wait_for_window(Link& link, QueuePair& qp);
  void join(Link& link, List<QueuePair>& line, Hook<QueuePair>& hook, bool got_somewhere);
  // Whether the queue pair that is sending may go ahead, or must queue behind `link`'s `line`.
  bool has_turn(const Link& link, const List<QueuePair>& line) const {
    return line.empty() || link.stalled_ || &line == served_;
  }
  void give_turns();
  void serve_waiters(Link& link);
  QueuePair* serve_first(List<QueuePair>& line);

  Environment environment_;
  Regions regions_;
  Table<QueuePair> queue_pairs_;
  Table<ReceiveQueue> xrc_queues_;
  std::uint32_t last_serial_ = 0;
  Timers timers_;
  List<QueuePair> ready_;
  List<QueuePair> holding_acks_;
  List<Link> congested_;
  const List<QueuePair>* served_ = nullptr;  // The line whose first waiter is sending.
  Activity activity_;
};

}  // namespace anyverbs::engine
