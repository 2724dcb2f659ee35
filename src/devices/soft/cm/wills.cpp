#include "soft/cm/wills.h"

#include <charconv>
#include <string>

#include "cm/compose.h"
#include "support/settings.h"

namespace anyverbs::soft {
namespace {

// On the local link, these Q_Keys mark a farewell that is to be kept, and one that is to be
// dropped.
constexpr std::uint32_t kLodge = 0x8001'A001;
constexpr std::uint32_t kRevoke = 0x8001'A002;
constexpr std::size_t kMaxHeld = 65536;

// An executor must send to the same UDP port.
std::string name_prefix() { return "anyverbs/executor/" + std::to_string(settings().port) + '/'; }

Letter revocation(std::uint32_t id) {
  return {.mad = cm::encode({.kind = cm::Kind::kDreq, .sender_id = id}), .qkey = kRevoke};
}

}  // namespace

void Wills::join() {
  if (name_) return;
  Result<os::LocalSocket> name =
      os::LocalSocket::listen(name_prefix() + std::to_string(outbox_.own_block()));
  name_ = std::move(*name);
  if (name_) find_executor();
}

// Each takes the next in the list, which spreads the load.
void Wills::find_executor() {
  executor_.reset();
  const Result<std::set<std::string>> names = os::LocalSocket::names(name_prefix());
  auto name = names->upper_bound(std::to_string(outbox_.own_block()));
  for (std::size_t left = names->size(); left != 0; --left, ++name) {
    if (name == names->end()) name = names->begin();
    std::uint32_t block = 0;
    std::from_chars(name->data(), name->data() + name->size(), block);
    if (appoint(block)) return;
  }
}

// The first letter revokes nothing, but tells a process that was alone that it no longer is.
// A farewell holds all that it takes to end its connection, so no other user gets one.
bool Wills::appoint(std::uint32_t block) {
  const local::Outbound* const link =
      links_.hub.owns(block) ? nullptr : links_.hub.find_link(block);
  if (link == nullptr || !link->peer().same_user ||
      !outbox_.to_block(block, revocation(first_id_of(outbox_.own_block())))) {
    return false;
  }
  executor_ = block;
  machine_.for_each([this](const cm::Connection& connection) { update(connection); });
  return true;
}

void Wills::update(const cm::Connection& connection) {
  const wire::Route& route = connection.terms.route;
  // The driver does not see processes end, as this host's processes do.
  const bool with_driver = block_of_id(connection.remote.id) == kKernelBlock;
  if (!executor_ || (links_.is_local(route.destination) && !with_driver)) return;
  const std::optional<cm::Message> farewell = cm::farewell(connection);
  // A SIDR_REP would not say whose it is; the repeated lookup will find nobody.
  const bool owed = farewell && farewell->kind != cm::Kind::kSidrRep;
  outbox_.to_block(*executor_, owed ? Letter{route, cm::encode(*farewell), kLodge}
                                    : revocation(connection.local.id));
  // We may be killed as soon as the program or the peer knows of the change.
  links_.hub.flush();
}

bool Wills::take(const Letter& letter, const cm::Message& message) {
  if (!name_ || (letter.qkey != kLodge && letter.qkey != kRevoke)) return false;
  const std::uint32_t block = block_of_id(message.sender_id);
  held_.erase(message.sender_id);
  if (letter.qkey == kLodge && held_.size() < kMaxHeld) {
    held_[message.sender_id] = {letter.route, letter.mad};
    outbox_.watch(block);
  }
  if (!executor_) appoint(block);
  return true;
}

void Wills::on_departure(std::uint32_t block) {
  auto will = held_.lower_bound(first_id_of(block));
  for (; will != held_.end() && block_of_id(will->first) == block; will = held_.erase(will)) {
    outbox_.to_wire(will->second);
  }
  if (executor_ == block) find_executor();
}

}  // namespace anyverbs::soft
