// Puts letters on the links, and learns which of this host's processes have gone.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "soft/cm/letter.h"
#include "soft/links.h"

namespace anyverbs::soft {

class Outbox {
 public:
  explicit Outbox(Links& links) : links_{links} {}

  std::uint32_t own_block() const { return links_.hub.blocks().front(); }

  void to_wire(const Letter& letter);
  // False if no process has the block. A letter that finds the ring full waits.
  bool to_block(std::uint32_t block, const Letter& letter);
  // To each process to which we have a link with room.
  void to_neighbours(const Letter& letter);

  // Makes sure that the block will be among the departures when its process has gone.
  void watch(std::uint32_t block);
  void note_departure(std::uint32_t block);
  // By now, whatever these processes sent before they went has been delivered.
  std::vector<std::uint32_t> take_departures(engine::Nanoseconds now);

  void send_waiting(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const;

 private:
  bool may_send_from(const IpAddress& source);
  bool put_locally(local::Outbound& link, const Letter& letter);

  Links& links_;
  std::set<IpAddress> odd_sources_;
  cm::Mad last_to_wire_{};  // If it is repeated, the peer has not heard it.
  std::size_t waiting_count_ = 0;
  std::map<std::uint32_t, LetterQueue> waiting_;
  engine::Nanoseconds retry_at_ = engine::kNever;
  std::map<std::uint32_t, engine::Nanoseconds> departures_;  // And when each is to be reported.
};

}  // namespace anyverbs::soft
