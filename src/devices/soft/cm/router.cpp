#include "soft/cm/router.h"

namespace anyverbs::soft {
namespace {

constexpr std::size_t kMaxTrails = 8192;

}  // namespace

Router::Router(Links& links, Outbox& outbox, const PortSpace& ports)
    : hub_{links.hub},
      outbox_{outbox},
      ports_{ports},
      inquiries_{links.poller, [this](const Letter& letter, std::optional<std::uint32_t> block) {
                   deliver(letter, block);
                 }} {}

bool Router::pass_on(const Letter& letter, const cm::Message& message) {
  if (cm::is_request(message.kind)) return follow(trail_of(letter.route, message), letter);
  if (message.kind == cm::Kind::kRej && message.receiver_id == 0) {
    const auto trail = trails_.find({letter.route.source, message.sender_id});
    if (trail != trails_.end()) return follow(trail->second, letter);
    // The request went straight to its listener, and nothing in this message says who that is.
    if (letter.route.relayed != 0) outbox_.to_neighbours(letter);
    return false;
  }
  const std::uint32_t block = block_of_id(message.receiver_id);
  return !hub_.owns(block) && outbox_.to_block(block, letter);
}

Router::Trail& Router::trail_of(const wire::Route& route, const cm::Message& request) {
  const Sender sender{route.source, request.sender_id};
  if (!trails_.contains(sender)) {
    if (oldest_first_.size() == kMaxTrails) {
      trails_.erase(oldest_first_.front());
      oldest_first_.pop_front();
    }
    oldest_first_.push_back(sender);
  }
  Trail& trail = trails_[sender];
  if (trail.transaction != request.transaction || trail.service_id != request.service_id) {
    trail = {request.transaction, request.service_id};
  }
  return trail;
}

bool Router::follow(Trail& trail, const Letter& letter) {
  if (trail.block && hub_.owns(*trail.block)) return false;
  if (trail.block && outbox_.to_block(*trail.block, letter)) return true;
  const Claim* const claim = ports_.find(trail.service_id, letter.route);
  if (claim == nullptr) return inquiries_.ask(trail.service_id, letter);
  trail.block = claim->for_driver ? kKernelBlock : outbox_.own_block();
  return claim->for_driver && outbox_.to_block(kKernelBlock, letter);
}

void Router::deliver(const Letter& letter, std::optional<std::uint32_t> block) {
  if (!block || !outbox_.to_block(*block, letter)) {
    outbox_.to_block(outbox_.own_block(), letter);
    return;
  }
  cm::Message message;
  if (!cm::parse(letter.mad, message)) return;
  const auto trail = trails_.find({letter.route.source, message.sender_id});
  if (trail != trails_.end()) trail->second.block = block;
}

void Router::forget(const IpAddress& source, std::uint32_t id) {
  if (const auto trail = trails_.find({source, id}); trail != trails_.end())
    trail->second.block.reset();
}

std::optional<std::uint32_t> Router::whereabouts(const IpAddress& source, std::uint32_t id) const {
  const auto trail = trails_.find({source, id});
  return trail != trails_.end() ? trail->second.block : std::nullopt;
}

}  // namespace anyverbs::soft
