#include "soft/roce/steering.h"

#include <algorithm>
#include <array>

#include "os/clock.h"
#include "os/random.h"
#include "os/udp_sender.h"
#include "soft/cm/letter.h"

namespace anyverbs::soft::roce {
namespace {

using engine::kMillisecond;
using engine::kNever;
using Lookup = os::UdpReceiver::Steering::Lookup;
using Rule = os::UdpReceiver::Steering::Rule;

// Processes in later places get their packets by forwarding.
constexpr std::uint32_t kPlaces = 64;
constexpr std::uint32_t kNoPlace = kPlaces;
// Requests for further services go to any process that answered, which passes them on.
constexpr std::size_t kServicesPerProcess = 64;
constexpr std::size_t kFormerServicesPerProcess = 8;
constexpr std::size_t kServiceRules = 256;

// A probe is four big-endian words: this, which is no opcode; a place; the call; its caller's
// block.
constexpr std::uint32_t kProbeMark = 0xFF41'5631;
// A check has this, and then a queue pair number of its sender's. It is steered like any packet.
constexpr std::uint32_t kCheckMark = 0xFF41'5632;
constexpr std::size_t kProbeBytes = 16;
constexpr std::uint32_t kBlockMask = wire::kQpNumberMask & ~(local::kBlockSize - 1);
constexpr IpAddress kLoopback = IpAddress::v4({127, 0, 0, 1});

// An answer is a Message with a key, the place, the call, and this.
enum Subject : std::uint8_t { kFirstBlock, kLaterBlock, kService, kFormerService };

// Words of a CM packet, past its BTH, DETH and MAD header. A request has no receiver, and the
// answer to a lookup has its receiver's id first.
constexpr std::uint32_t kFirstIdAt = 12 + 8 + 24;
constexpr std::uint32_t kReceiverIdAt = kFirstIdAt + 4;
constexpr std::uint32_t kServiceAt = kFirstIdAt + 12;  // The id's low half: port space and port.
constexpr std::uint32_t kIdMask = ~(first_id_of(1) - 1);

constexpr engine::Nanoseconds kTimeToAnswer = 50 * kMillisecond;
// By then a process may have joined unseen, so what a call found out is no longer installed.
constexpr engine::Nanoseconds kStaleCall = 500 * kMillisecond;
// A process that is killed loses its sockets one by one.
constexpr engine::Nanoseconds kTimeToClose = 5 * kMillisecond;
// Another user's process never answers, so calls for its sake must become rare.
constexpr engine::Nanoseconds kShortestPause = 100 * kMillisecond;
constexpr engine::Nanoseconds kLongestPause = 6400 * kMillisecond;
// A system that refuses the rules fails every check.
constexpr std::uint32_t kMostFailedChecks = 7;

bool send_probe(const os::UdpSender& socket, std::uint16_t port,
                const std::array<std::uint32_t, 4>& words) {
  std::array<std::byte, kProbeBytes> probe{};
  for (std::size_t at = 0; at < words.size(); ++at) wire::store_big(&probe[4 * at], words[at]);
  return socket.send({kLoopback, port}, probe, kProbeBytes) == os::UdpSender::Sent::kYes;
}

// When calls cross, a process may answer again, for an empty place. Its first answer stands.
bool add_rule(std::vector<Rule>& rules, Rule rule) {
  if (rules.size() == rules.capacity() || std::ranges::count(rules, rule.key, &Rule::key) != 0) {
    return false;
  }
  rules.push_back(rule);
  return true;
}

}  // namespace

os::UdpReceiver::Steering Steering::first_rules() { return {kProbeMark, kBlockMask, {}, 0}; }

Steering::Steering(std::uint16_t port, const os::UdpReceiver& receiver, local::Hub& hub)
    : port_{port}, receiver_{receiver}, hub_{hub} {
  block_rules_.reserve(std::size_t{kPlaces} * local::kMaxBlocksPerProcess);
  id_rules_.reserve(kPlaces);
  service_rules_.reserve(kServiceRules);
  former_service_rules_.reserve(kPlaces);
  hub.on_place = std::bind_front(&Steering::take_answer, this);
}

void Steering::call_roll() {
  if (!os::UdpReceiver::kIsShared) return;
  const Result<os::UdpSender> socket = os::UdpSender::open(kLoopback, 0);
  newest_ = last_call_at_ == 0;
  last_call_at_ = os::now();
  if (!socket) return;

  call_ = static_cast<std::uint32_t>(os::random_bits()) | 1;
  for (Rules* const rules : {&block_rules_, &id_rules_, &service_rules_, &former_service_rules_}) {
    rules->clear();
  }
  places_heard_ = 0;
  own_place_ = kNoPlace;
  has_late_answers_ = false;
  for (std::uint32_t place = 0; place < kPlaces; ++place) {
    if (!send_probe(*socket, port_, {kProbeMark, place, call_, hub_.blocks().front()})) return;
  }
  deadline_ = last_call_at_ + kTimeToAnswer;
}

bool Steering::take_probe(wire::Bytes datagram, const IpAddress& source) {
  if (datagram.size() != kProbeBytes || !source.is_loopback()) return false;
  const auto word = [&](std::size_t at) {
    return wire::load_big<std::uint32_t>(&datagram[4 * at]);
  };
  if (word(0) == kCheckMark) {
    if (check_is_out_ && hub_.owns(local::block_of(word(1)))) {
      check_is_out_ = false;
      check_at_ = kNever;
      failed_checks_ = 0;
    }
    return true;
  }
  if (word(0) != kProbeMark) return false;
  // Probes for empty places land anywhere, but they come after those for taken ones.
  if (std::exchange(last_call_answered_, word(2)) != word(2)) answer(word(2), word(1), word(3));
  return true;
}

void Steering::answer(std::uint32_t call, std::uint32_t place, std::uint32_t caller) {
  const bool own_call = hub_.owns(caller);
  has_company_ |= !own_call;
  // The caller may be stopped before it has taken in our answer.
  check_at_ = os::now() + kShortestPause;
  check_is_out_ = false;

  const local::Outbound* const link = own_call ? nullptr : hub_.find_link(caller);
  const auto tell = [&](Subject subject, std::uint32_t key) {
    const local::Message message{local::Message::Kind::kPlace, key, place, call, subject};
    if (own_call) take_answer(message);
    if (link != nullptr) link->tell(message);
  };
  // The blocks come last, since the caller may act as soon as it has one.
  std::size_t told = 0;
  for (const std::uint32_t service : services_) {
    if (told++ == kServicesPerProcess) break;
    tell(kService, service);
  }
  for (const std::uint32_t service : former_services_) tell(kFormerService, service);
  if (hub_.driver()) tell(kFirstBlock, kKernelBlock);
  for (const std::uint32_t block : hub_.blocks()) {
    tell(block == hub_.blocks().front() ? kFirstBlock : kLaterBlock, block);
  }
}

// Only a process that has the port can have seen the call's number.
bool Steering::take_answer(const local::Message& answer) {
  const std::uint32_t key = answer.first;
  const std::uint32_t place = answer.second;
  if (call_ == 0 || answer.third != call_ || place >= kPlaces) return false;
  has_late_answers_ = !calling() && receiver_;
  if (answer.fourth == kService || answer.fourth == kFormerService) {
    add_rule(answer.fourth == kService ? service_rules_ : former_service_rules_, {key, place});
    return true;
  }
  if (!add_rule(block_rules_, {key << local::kBlockShift, place})) return true;
  places_heard_ |= std::uint64_t{1} << place;
  if (hub_.owns(key)) own_place_ = place;
  has_company_ |= !hub_.owns(key);
  if (answer.fourth != kFirstBlock) return true;

  add_rule(id_rules_, {first_id_of(key), place});
  // A listener must be within reach of a withdrawn request, wherever that lands: see cm::Router.
  const bool listens = std::ranges::count(service_rules_, place, &Rule::place) != 0;
  if (listens && !hub_.owns(key)) hub_.find_link(key);
  return true;
}

void Steering::recall_after(engine::Nanoseconds pause) {
  recall_at_ = std::min(recall_at_, std::max(os::now() + pause, last_call_at_ + kShortestPause));
}

void Steering::note_departure() {
  if (has_company_) recall_after(kTimeToClose);
}

void Steering::add_service(std::uint64_t service_id) {
  services_.insert(static_cast<std::uint32_t>(service_id));
  if (receiver_ && (has_company_ || own_place_ != 0)) recall_after(0);
}

void Steering::remove_service(std::uint64_t service_id) {
  const auto service = static_cast<std::uint32_t>(service_id);
  services_.erase(services_.find(service));
  std::erase(former_services_, service);
  if (former_services_.size() == kFormerServicesPerProcess) former_services_.pop_back();
  former_services_.push_front(service);
}

void Steering::finish(engine::Nanoseconds now) {
  deadline_ = kNever;
  if (now < last_call_at_ + kStaleCall) return install();
  recall_after(0);
}

void Steering::install() {
  if (own_place_ == kNoPlace) return;
  // Any process can be stopped, so the repeats of a message that no rule places try them all.
  std::array<Rule, kPlaces> by_chance{};
  for (std::uint32_t draw = 0; draw < kPlaces; ++draw) {
    by_chance[draw] = {draw, block_rules_[draw % block_rules_.size()].place};
  }
  const std::array lookups{
      Lookup{kReceiverIdAt, kIdMask, id_rules_}, Lookup{kServiceAt, ~0U, service_rules_},
      Lookup{kServiceAt, ~0U, former_service_rules_}, Lookup{kFirstIdAt, kIdMask, id_rules_},
      Lookup{Lookup::kRandomWord, kPlaces - 1, by_chance}};
  // Packets for unknown queue pairs come here, since this process is known to be running.
  receiver_.steer({kProbeMark, kBlockMask, block_rules_, own_place_, lookups});
}

void Steering::check(engine::Nanoseconds now) {
  check_at_ = kNever;
  if (std::exchange(check_is_out_, false)) {
    if (failed_checks_ == kMostFailedChecks) return;
    recall_after(kShortestPause * ((engine::Nanoseconds{1} << failed_checks_++) - 1));
    return;
  }
  if (!has_company_ && own_place_ == 0) return;
  const Result<os::UdpSender> socket = os::UdpSender::open(kLoopback, 0);
  check_is_out_ = socket && send_probe(*socket, port_,
                                       {kCheckMark, hub_.blocks().back() << local::kBlockShift});
  if (check_is_out_) check_at_ = now + kTimeToAnswer;
}

void Steering::tidy(engine::Nanoseconds now) {
  if (calling()) {
    const bool all_heard = newest_ && own_place_ != kNoPlace &&
                           static_cast<std::uint32_t>(std::countr_one(places_heard_)) > own_place_;
    if (all_heard || now >= deadline_) finish(now);
    stray_seen_ = false;
  } else if (std::exchange(has_late_answers_, false)) {
    if (last_call_answered_ == call_ && now < last_call_at_ + kStaleCall) install();
  } else if (now >= recall_at_) {
    recall_at_ = kNever;
    call_roll();
  } else if (now >= check_at_) {
    check(now);
  } else if (stray_seen_ && now >= last_call_at_ + pause_) {
    const bool again = now < last_call_at_ + 2 * pause_;
    pause_ = again ? std::min(2 * pause_, kLongestPause) : kShortestPause;
    call_roll();
  }
}

}  // namespace anyverbs::soft::roce
