#include "soft/cm/outbox.h"

#include <algorithm>

#include "os/clock.h"
#include "soft/local/block.h"

namespace anyverbs::soft {
namespace {

using engine::kNever;
using engine::Nanoseconds;

constexpr wire::Opcode kSendOnly =
    wire::Opcode::data(wire::Transport::kUd, wire::Operation::kSend, true, true, false);
constexpr Nanoseconds kRetryPause = engine::kMillisecond;
constexpr std::size_t kMaxOddSources = 64;
// A process closes its sockets one by one, and the one that brings its last words may be the last.
constexpr Nanoseconds kLastWords = 10 * engine::kMillisecond;

// False if the link is full.
bool put(engine::Link& link, const Letter& letter) {
  const wire::Header header{.opcode = kSendOnly,
                            .destination_qp = cm::kQueuePair,
                            .qkey = letter.qkey,
                            .source_qp = cm::kQueuePair};
  std::byte* const payload = link.start_packet(letter.route, header, sizeof letter.mad);
  if (payload == nullptr) return false;
  std::ranges::copy(letter.mad, payload);
  link.finish_packet();
  return true;
}

// A link can also be missing for want of descriptors or memory.
bool is_vacant(std::uint32_t block) {
  return os::LocalSocket::connect(local::block_name(block)).error().code == Errc::kUnreachable;
}

}  // namespace

// Each source takes a socket, and a peer chooses it by the address that it sends to. All of
// 127.0.0.0/8 is this host, and so is whatever it has a local route for.
bool Outbox::may_send_from(const IpAddress& source) {
  if (odd_sources_.contains(source) || links_.interfaces.is_own(source)) return true;
  return odd_sources_.size() < kMaxOddSources && odd_sources_.insert(source).second;
}

bool Outbox::put_locally(local::Outbound& link, const Letter& letter) {
  return put(links_.through_tap(link, link.block()), letter);
}

void Outbox::to_wire(const Letter& letter) {
  if (!may_send_from(letter.route.source) || !links_.sender.prepare(letter.route) ||
      !put(links_.through_tap(links_.sender.datagram_link()), letter)) {
    ++links_.inbox.counters().unsent;
  }
  if (std::exchange(last_to_wire_, letter.mad) == letter.mad) {
    links_.sender.explain_silence(letter.route);
  }
}

bool Outbox::to_block(std::uint32_t block, const Letter& letter) {
  local::Outbound* const link = links_.hub.find_link(block);
  if (link == nullptr && is_vacant(block)) return false;
  if (!waiting_.contains(block) && link != nullptr && put_locally(*link, letter)) return true;

  const Nanoseconds now = os::now();
  retry_at_ = std::min(retry_at_, now + kRetryPause);
  waiting_.try_emplace(block, waiting_count_).first->second.push(letter, now);
  return true;
}

void Outbox::to_neighbours(const Letter& letter) {
  links_.hub.for_each_link([&](local::Outbound& link) {
    if (!links_.hub.owns(link.block())) put_locally(link, letter);
  });
}

void Outbox::send_waiting(Nanoseconds now) {
  for (auto& [block, letters] : waiting_) {
    letters.expire(now);
    local::Outbound* const link = links_.hub.find_link(block);
    while (link != nullptr && !letters.empty() && put_locally(*link, letters.front()))
      letters.pop();
  }
  std::erase_if(waiting_, [](const auto& entry) { return entry.second.empty(); });
  retry_at_ = waiting_.empty() ? kNever : now + kRetryPause;
}

void Outbox::watch(std::uint32_t block) {
  if (links_.hub.find_link(block) == nullptr && is_vacant(block)) note_departure(block);
}

void Outbox::note_departure(std::uint32_t block) {
  waiting_.erase(block);
  departures_.emplace(block, os::now() + kLastWords);
}

std::vector<std::uint32_t> Outbox::take_departures(Nanoseconds now) {
  std::vector<std::uint32_t> blocks;
  for (const auto& [block, report_at] : departures_) {
    if (report_at <= now) blocks.push_back(block);
  }
  if (!blocks.empty()) links_.serve_sockets();
  for (const std::uint32_t block : blocks) departures_.erase(block);
  return blocks;
}

Nanoseconds Outbox::next_deadline() const {
  Nanoseconds deadline = retry_at_;
  for (const auto& [block, report_at] : departures_) deadline = std::min(deadline, report_at);
  return deadline;
}

}  // namespace anyverbs::soft
