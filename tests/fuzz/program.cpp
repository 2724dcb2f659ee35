#include "program.h"

#include <iostream>

#include "../sim/print.h"
#include "engine/plain_sends.h"

namespace anyverbs::fuzz {
namespace {

using engine::Keying;
using engine::QpState;
using engine::Segment;
using wire::Operation;
using wire::Transport;

constexpr std::uint32_t kDepth = 12;
constexpr std::uint32_t kSegments = 3;
constexpr std::uint32_t kInlineBytes = 64;
constexpr engine::Domain kXrcDomain = 9;
constexpr std::uint32_t kSmallBytes = 6000;
// A window always has this part of its region.
constexpr std::uint32_t kWindowStart = 1000;
constexpr std::uint32_t kWindowBytes = 4000;

const Data& filling() {
  static const Data bytes(Program::kLargeBytes, std::byte{0x5A});
  return bytes;
}

std::uint64_t uses_of(const sim::Memory& memory) {
  return memory.tally().bytes_read + memory.tally().bytes_written + memory.tally().atomics;
}

void require_only(engine::Access allowed, const sim::Memory& memory, const char* otherwise) {
  const sim::Memory::Tally& tally = memory.tally();
  const engine::Access used = (tally.bytes_read != 0 ? engine::kRemoteRead : 0) |
                              (tally.bytes_written != 0 ? engine::kRemoteWrite : 0) |
                              (tally.atomics != 0 ? engine::kRemoteAtomic : 0);
  require((used & ~allowed) == 0, otherwise);
}

engine::Access choose_access(Choices& choices) {
  return choices.mostly(engine::kRemoteAccess,
                        {0, engine::kRemoteWrite, engine::kRemoteRead, engine::kRemoteAtomic});
}

}  // namespace

Terms Terms::choose(Choices& choices) {
  using enum Transport;
  using enum engine::Region::Kind;
  return {.transport = choices.pick({kRc, kRc, kRc, kRc, kXrc, kXrc, kUc, kUd}),
          .path_mtu = choices.pick({256U, 256U, 1024U, 4096U}),
          .first_psn = wire::Psn{choices.pick({0U, 1U << 23}) - choices.below(32)},
          .shared_queue = choices.one_in(3),
          .paged = choices.one_in(3),
          .window = choices.pick({kWindowType2, kWindowType2, kWindowType1}),
          .completions = choices.mostly(128U, {4U})};
}

Program::Program(sim::Host& host, const Terms& terms, std::uint32_t sending_lane)
    : host_{host},
      terms_{terms},
      local_{host.add_memory({kLargeBytes, engine::kLocalWrite, sim::kDomain, terms.paged})},
      open_{host.add_memory({kLargeBytes, sim::kAllAccess, sim::kDomain, terms.paged})},
      read_only_{host.add_memory({kSmallBytes, engine::kRemoteRead})},
      windowed_{host.add_memory(
          {kSmallBytes, engine::kLocalWrite | engine::kBindWindows, sim::kDomain, terms.paged})},
      closed_{&host.add_memory({kSmallBytes, engine::kLocalWrite}),
              &host.add_memory({kSmallBytes, sim::kAllAccess, sim::kDomain + 1}),
              &host.add_memory({kSmallBytes})},
      cq_{host.add_completion_queue(terms.completions)},
      shared_{terms.shared_queue || terms.transport == Transport::kXrc
                  ? &host.add_shared_queue(kDepth, kSegments)
                  : nullptr},
      window_{.grant = {.domain = sim::kDomain}, .kind = terms.window} {
  local_.write(0, filling());
  closed_.back()->deregister();
  require(host.engine().regions().add(window_));
  has_xrc_queue_ = terms.transport == Transport::kXrc;
  if (has_xrc_queue_) {
    shared_->xrc = {.domain = kXrcDomain, .cq = &cq_};
    require(host.engine().add_xrc_queue(*shared_));
  }
  for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
    engine::QpSetup setup{.transport = terms.transport,
                          .domain = sim::kDomain,
                          .send_cq = &cq_,
                          .receive_cq = &cq_,
                          .shared_queue = has_xrc_queue_ ? nullptr : shared_,
                          .sends = {kDepth, kSegments, kInlineBytes},
                          .receive_depth = kDepth,
                          .receive_segments = kSegments,
                          .datagram_mtu = terms.path_mtu};
    if (has_xrc_queue_) setup.role = engine::Role::kRequester;
    if (has_xrc_queue_ && lane != sending_lane) {
      setup = {
          .transport = Transport::kXrc, .role = engine::Role::kResponder, .domain = kXrcDomain};
    }
    lanes_[lane].qp = &host.add_queue_pair(setup);
  }
  allocations_ = host.allocations();
}

Program::~Program() {
  for (Lane& lane : lanes_) lane.qp->close();
  host_.engine().regions().remove(window_);
}

std::uint32_t Program::packet_payload() const {
  const std::uint32_t of_link = peer_.link->traits().packet_payload;
  return of_link != 0 && terms_.transport != Transport::kUd ? of_link : terms_.path_mtu;
}

Peer Program::seen_through(engine::Link& link, const wire::Route& route) const {
  return {&link, route, {qp(0).number(), qp(1).number()}, xrc_queue()};
}

Segment Program::choose_target(std::uint32_t bytes, Choices& choices) const {
  const Segment window{window_.grant.start, kWindowBytes, window_.grant.key};
  const auto all_of = [](const sim::Memory* memory) { return memory->segment(0, memory->size()); };
  const Segment grant = choices.mostly(
      choices.pick({all_of(&open_), all_of(&open_), window_.parent ? window : all_of(&open_)}),
      {all_of(&read_only_), all_of(&windowed_), all_of(closed_[0]), all_of(closed_[1]),
       all_of(closed_[2]), window});
  const std::uint64_t last = std::uint64_t{grant.length} - bytes;
  const auto offset = choices.mostly<std::uint64_t>(
      choices.pick<std::uint64_t>({0, 8 * choices.below(256), last}),
      {last + 1, last + 8, grant.length, 1, ~std::uint64_t{7}, 0 - grant.address - 8});
  return {grant.address + offset, bytes, grant.key ^ choices.mostly(0U, {0U, 0U, 1U, 0x100U})};
}

std::uint32_t Program::choose_length(Choices& choices) const {
  const std::uint32_t payload = packet_payload();
  const std::uint32_t some = choices.below(3 * payload);
  if (terms_.transport == Transport::kUd) return choices.mostly(some / 3, {0U, payload + 1});
  return choices.mostly(choices.pick({8U, some % 65, some, some, payload, 2 * payload}),
                        {0U, kLargeBytes, kLargeBytes - some, kLargeBytes / 2});
}

std::vector<Segment> Program::choose_local(std::uint32_t bytes, Choices& choices) const {
  Segment rest = local_.segment(bytes + 256 <= kLargeBytes ? choices.byte() : 0, bytes);
  if (choices.one_in(64)) rest.key ^= 1;
  std::vector<Segment> segments;
  for (auto cuts = choices.pick({0U, 0U, 0U, 1U, kSegments - 1}); cuts != 0; --cuts) {
    const std::uint32_t part = rest.length * choices.below(4) / 3;
    segments.push_back({rest.address, part, rest.key});
    rest = {rest.address + part, rest.length - part, rest.key};
  }
  segments.push_back(rest);
  return segments;
}

void Program::enter(Lane& lane, QpState state) {
  require(lane.qp->modify({engine::field::kState, {.state = state}}));
}

void Program::connect(std::uint32_t index, const Peer& peer, Choices& choices) {
  using namespace engine::field;
  Lane& lane = lanes_[index];
  poll();
  enter(lane, QpState::kReset);
  lane.requests.clear();
  lane.receives.clear();
  peer_ = peer;

  // Every wait ends, so that each request must complete one way or another.
  engine::QpAttributes values{.timeout = choices.pick<std::uint8_t>({14, 14, 1, 18}),
                              .retries = choices.pick<std::uint8_t>({2, 2, 7, 0}),
                              .rnr_retries = choices.pick<std::uint8_t>({2, 2, 6, 0}),
                              .rnr_timer = choices.pick<std::uint8_t>({12, 1, 0}),
                              .max_reads_out = choices.pick<std::uint8_t>({16, 128, 1, 0}),
                              .max_reads_in = choices.mostly<std::uint8_t>(128, {0, 1}),
                              .access = choose_access(choices),
                              .qkey = kQkey,
                              .path_mtu = terms_.path_mtu,
                              .remote_qp = peer.qp_numbers[index],
                              .receive_psn = terms_.first_psn,
                              .send_psn = terms_.first_psn,
                              .link = peer.link,
                              .route = peer.route};
  // The simulation's shortcuts do not look at the queue pair.
  ever_allowed_ |= peer.link->takes_loans() ? engine::kRemoteAccess : values.access;
  const auto go = [&](QpState state, std::uint32_t fields) {
    values.state = state;
    require(lane.qp->modify({kState | fields, values}));
  };
  const bool connected = terms_.transport != Transport::kUd;
  const bool reliable = connected && terms_.transport != Transport::kUc;
  go(QpState::kInit, kPkeyIndex | kPort | (connected ? kAccess : engine::field::kQkey));
  go(QpState::kReadyToReceive, (connected ? kPath | kPathMtu | kRemoteQp | kReceivePsn : 0) |
                                   (reliable ? kMaxReadsIn | kRnrTimer : 0));
  if (choices.one_in(16)) return;
  go(QpState::kReadyToSend,
     kSendPsn | (reliable ? kTimeout | kRetries | kRnrRetries | kMaxReadsOut : 0));
}

bool Program::is_broken(std::uint32_t lane) const {
  return qp(lane).attributes().state >= QpState::kSendError;
}

void Program::post_send(std::uint32_t lane, Segment target, std::uint32_t peers_window,
                        Choices& choices) {
  using enum Operation;
  Request request{{.operation = choices.pick({kSend, kSend, kSend, kWrite, kWrite, kRead, kRead,
                                              choices.pick({kFetchAdd, kCompareSwap})}),
                   .remote_key = target.key,
                   .remote_address = target.address,
                   .operand = 0x0101'0101'0101'0101,
                   .remote_qp = peer_.xrc_queue}};
  const std::uint32_t flags = choices.pick({0U, 0U, std::uint32_t{choices.byte()}});
  if (terms_.transport == Transport::kUd) {
    request.operation = kSend;
    request.remote_key = choices.mostly(kQkey, {0U, 1U << 31});
    request.remote_qp = peer_.qp_numbers[lane];
  } else if (request.operation == kSend && (flags & 0x31) == 0x30) {
    request.keying = Keying::kInvalidateAtPeer;
    request.remote_key = peers_window;
  }
  request.has_immediate = (flags & 1) != 0 && !request.fetches();
  request.solicited = (flags & 2) != 0;
  request.fenced = (flags & 4) != 0;
  request.signalled = (flags & 0xC0) != 0xC0;
  request.length = wire::is_atomic(request.operation) ? choices.mostly(8U, {4U}) : target.length;
  request.is_inline = (flags & 8) != 0 && request.length <= kInlineBytes;

  std::vector local = choose_local(request.length, choices);
  if (request.is_inline) {
    local = {{reinterpret_cast<std::uintptr_t>(filling().data()), request.length}};
  }
  post(lanes_[lane], request, local, choices);
}

// As the soft device does: by a short way if there is one, and sometimes several at once.
void Program::post(Lane& lane, Request request, std::span<const Segment> local, Choices& choices) {
  engine::QueuePair& qp = *lane.qp;
  if (qp.setup().role == engine::Role::kResponder) return;
  const engine::SegmentList list{local.data(), static_cast<std::uint32_t>(local.size())};
  const engine::Destination destination{peer_.route};
  const auto count = choices.pick({1U, 1U, 1U, 2U, 4U});
  const bool plain = request.operation == Operation::kSend && local.size() == 1 && count == 1 &&
                     !request.has_immediate && !request.fenced && request.keying == Keying::kNone;
  request.packets = (std::max(request.length, 1U) - 1) / packet_payload() + 1;
  for (std::uint32_t posted = 0; posted < count; ++posted) {
    request.id = ++last_id_;
    request.psn = qp.unfinished_sends() == 0 || lane.requests.empty()
                      ? qp.next_send_psn()
                      : lane.requests.back().psn + lane.requests.back().packets;
    const bool sent =
        plain && qp.sends_plainly() && qp.send_at_once(request, local[0], *peer_.link);
    if (!sent && !qp.run_at_once(request, list) && !qp.post_send(request, list, &destination))
      break;
    if (tracing) {
      std::cerr << "QP " << qp.number() << " gets request " << request.id << ", operation "
                << static_cast<unsigned>(request.operation) << ", " << request.length << " bytes\n";
    }
    lane.requests.push_back(request);
    if (sent) return qp.finish_sending(*peer_.link);
  }
  qp.start_sending();
}

void Program::post_receives(std::uint32_t lane, Choices& choices) {
  const std::uint32_t room = choices.mostly(kLargeBytes, {0U, 8U, 40U, 300U, terms_.path_mtu});
  const std::vector local = choose_local(room, choices);
  const engine::SegmentList list{local.data(), static_cast<std::uint32_t>(local.size())};
  for (auto count = choices.pick({4U, 1U, kDepth}); count != 0; --count) {
    const std::uint64_t id = ++last_id_;
    if (!(shared_ != nullptr ? shared_->post(id, list) : lanes_[lane].qp->post_receive(id, list))) {
      return;
    }
    (shared_ != nullptr ? shared_receives_ : lanes_[lane].receives)[id] = room;
  }
}

void Program::change_window(std::uint32_t lane, Choices& choices) {
  if (terms_.transport == Transport::kUd) return;
  Request request{{.operation = Operation::kUnknown,
                   .signalled = true,
                   .keying = Keying::kInvalidate,
                   .remote_key = window_key()}};
  const bool type2 = terms_.window == engine::Region::Kind::kWindowType2;
  if (!choices.mostly(type2 && window_.parent != nullptr, {true, false})) {
    const Segment part = windowed_.segment(choices.mostly(kWindowStart, {kSmallBytes - 8}), 0);
    const engine::Access access = choices.pick({choose_access(choices), engine::kRemoteRead});
    request.set_binding({terms_.window, window_key() ^ choices.below(2),
                         choices.mostly(part.key, {open_.key(), closed_[1]->key(), window_key()}),
                         access | (choices.one_in(4) ? engine::kZeroBased : 0), part.address,
                         type2 || !choices.one_in(4) ? kWindowBytes : 0});
    ever_bound_with_ |= access;
    check_window();
    window_may_be_open_ = true;
  }
  post(lanes_[lane], request, {}, choices);
}

void Program::change_state(std::uint32_t lane, Choices& choices) {
  using enum QpState;
  using namespace engine::field;
  const engine::QpChange change{
      kState | choices.pick({0U, 0U, kDrainNotice, kAccess, kSendPsn, kTimeout | kMaxReadsOut}),
      {.state = choices.pick({kDraining, kDraining, kReadyToSend, kReadyToSend, kError}),
       .timeout = 12,
       .max_reads_out = 2,
       .drain_notice = true,
       .access = choose_access(choices)}};
  if (lanes_[lane].qp->modify(change) && change.sets(kAccess))
    ever_allowed_ |= change.values.access;
  if (choices.one_in(2)) cq_.arm(choices.one_in(2));
  if (shared_ != nullptr) require(shared_->set_limit(choices.below(4)));
}

void Program::take_something_away(Choices& choices) {
  sim::Memory& memory = *choices.pick({&open_, &local_});
  switch (choices.below(3)) {
    case 0: return memory.deregister();
    case 1: return memory.unmap();
    default:
      if (std::exchange(has_xrc_queue_, false)) host_.engine().remove_xrc_queue(*shared_);
  }
}

void Program::poll() {
  check_window();
  for (; !cq_.empty(); cq_.pop()) {
    const engine::Completion& completion = cq_.front();
    if (tracing) std::cerr << completion << '\n';
    Lane& lane = lanes_[completion.qp_number == qp(0).number() ? 0 : 1];
    require(completion.qp_number == lane.qp->number(), "a completion names no queue pair");
    completion.what >= engine::Completed::kReceive ? on_receive_done(lane, completion)
                                                   : on_request_done(lane, completion);
  }
  const auto binds = [](const Request& request) { return request.keying >= Keying::kBindType1; };
  if (std::any_of(requests(0).begin(), requests(0).end(), binds) ||
      std::any_of(requests(1).begin(), requests(1).end(), binds)) {
    window_may_be_open_ = true;
  }
}

void Program::on_request_done(Lane& lane, const engine::Completion& completion) {
  std::deque<Request>& requests = lane.requests;
  while (!requests.empty() && requests.front().id != completion.id &&
         (!requests.front().signalled || lost_completions())) {
    requests.pop_front();
  }
  require(!requests.empty() && requests.front().id == completion.id,
          "a request completed twice, or out of order");
  const Request request = requests.front();
  requests.pop_front();
  if (completion.outcome != engine::Outcome::kSuccess) return;
  require(request.signalled, "an unsignalled request reported success");
  require(completion.length == request.length, "a request completed with another length");
  if (request.stays_local()) window_may_be_open_ = request.keying != Keying::kInvalidate;
}

void Program::on_receive_done(Lane& lane, const engine::Completion& completion) {
  const auto receive =
      (shared_ != nullptr ? shared_receives_ : lane.receives).extract(completion.id);
  require(!receive.empty(), "a receive completed twice, or on another queue pair");
  if (completion.outcome != engine::Outcome::kSuccess) return;
  require(
      completion.what == engine::Completed::kReceivedWrite || completion.length <= receive.mapped(),
      "a message is longer than its receive");
  if ((completion.flags & engine::Completion::kInvalidated) != 0) window_may_be_open_ = false;
}

// What the program knows of the window comes from its completions.
void Program::check_window() {
  const std::uint64_t before = std::exchange(window_uses_, uses_of(windowed_));
  require(window_may_be_open_ || window_uses_ == before || lost_completions(),
          "a window was used while it was not bound");
}

void Program::check_memory() const {
  require(host_.strays() == 0, "an access left its grant");
  require_only(ever_allowed_, open_, "a peer did what qp_access_flags do not allow");
  require_only(engine::kRemoteRead, read_only_, "a read-only region was changed");
  require_only(ever_bound_with_, windowed_, "a peer did what the window does not allow");
  for (const sim::Memory* const memory : closed_) {
    require_only(0, *memory, "a region that peers may not use was touched");
  }
  constexpr std::uint32_t kEnd = kWindowStart + kWindowBytes;
  require(windowed_.read(0, kWindowStart) == Data(kWindowStart) &&
              windowed_.read(kEnd, kSmallBytes - kEnd) == Data(kSmallBytes - kEnd),
          "a write went past the window");
}

void Program::resume() {
  for (Lane& lane : lanes_) {
    if (lane.qp->attributes().state == QpState::kDraining) enter(lane, QpState::kReadyToSend);
  }
}

void Program::require_requests_done() {
  poll();
  const auto signalled = [](const Request& request) { return request.signalled; };
  for (const Lane& lane : lanes_) {
    require(lane.qp->unfinished_sends() == 0, "the engine is idle, and a request is not finished");
    require(
        std::none_of(lane.requests.begin(), lane.requests.end(), signalled) || lost_completions(),
        "a request never completed");
  }
}

void Program::finish() {
  for (Lane& lane : lanes_) enter(lane, QpState::kError);
  require_requests_done();
  for (const Lane& lane : lanes_) {
    require(lane.receives.empty() || lost_completions(), "the flush left a receive behind");
    require(lane.qp->send_queue_room() == lane.qp->setup().sends.depth,
            "the send queue has lost a place");
  }
  if (shared_ != nullptr && (has_xrc_queue_ || terms_.transport != Transport::kXrc)) {
    require(*shared_->held_places() == 0, "the shared queue has lost a place");
  }
  require(host_.allocations() == allocations_, "the data path allocated memory");
  check_memory();
}

}  // namespace anyverbs::fuzz
