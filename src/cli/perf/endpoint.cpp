#include "endpoint.h"

#include <cstring>

namespace anyverbs::cli::perf {
namespace {

constexpr std::size_t kCacheLineBytes = 64;
constexpr std::uint32_t kGrhBytes = 40;
// Trial::credit() divides the receives so that no more credits than this are on their way.
constexpr std::uint32_t kCreditReceives = 8;
// A completion comes at least so often, so that a slow link is not taken for a dead one.
constexpr std::uint32_t kMostUnsignalledBytes = 256 << 10;

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

std::uintptr_t address_of(std::span<const std::byte> bytes) {
  return reinterpret_cast<std::uintptr_t>(bytes.data());
}

bool is_two_way(const Trial& trial) {
  return is_datagram(trial.operation) ||
         (trial.measure == Measure::kLatency && !fetches(trial.operation));
}

// The end that the payload leaves.
bool has_sources(const Trial& trial, Role role) {
  return is_two_way(trial) || (role == Role::kServer) == fetches(trial.operation);
}

bool has_landings(const Trial& trial, Role role) {
  return is_two_way(trial) || !has_sources(trial, role);
}

std::uint32_t receives_of(const Trial& trial, Role role) {
  if (trial.operation != Operation::kSend && !is_datagram(trial.operation)) return 0;
  return has_landings(trial, role) ? trial.receives : kCreditReceives;
}

int remote_access(const Trial& trial, Role role) {
  if (trial.operation == Operation::kWrite && has_landings(trial, role)) {
    return IBV_ACCESS_REMOTE_WRITE;
  }
  if (role == Role::kClient || !fetches(trial.operation)) return 0;
  return is_atomic(trial.operation) ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ;
}

ibv_wr_opcode opcode(Operation operation) {
  switch (operation) {
    case Operation::kSend: return IBV_WR_SEND;
    case Operation::kWrite: return IBV_WR_RDMA_WRITE;
    case Operation::kRead: return IBV_WR_RDMA_READ;
    case Operation::kFetchAdd: return IBV_WR_ATOMIC_FETCH_AND_ADD;
    case Operation::kCompareSwap: return IBV_WR_ATOMIC_CMP_AND_SWP;
    default: return IBV_WR_SEND_WITH_IMM;
  }
}

}  // namespace

Endpoint::Buffers Endpoint::sources_for(const Trial& trial, Role role) {
  const bool many = trial.check && !is_atomic(trial.operation);
  return {0, round_up(trial.size, kCacheLineBytes),
          !has_sources(trial, role) ? 0 : (many ? trial.depth : 1)};
}

// They begin on a page of their own. A datagram's header goes in the cache line before its payload.
Endpoint::Buffers Endpoint::landings_for(const Trial& trial, Role role) {
  const std::size_t gap = is_datagram(trial.operation) ? kCacheLineBytes : 0;
  std::uint32_t count = 1;
  if (!has_landings(trial, role)) {
    count = 0;
  } else if (trial.check && receives_of(trial, role) != 0) {
    count = trial.receives;
  } else if (trial.check && !is_two_way(trial)) {
    count = trial.depth;
  }
  return {round_up(sources_for(trial, role).end(), kPageBytes) + gap,
          round_up(trial.size, kCacheLineBytes) + gap, count};
}

Endpoint::Endpoint(std::unique_ptr<Id> id, const Trial& trial, Role role, std::uint32_t batch)
    : trial_{trial},
      role_{role},
      header_bytes_{is_datagram(trial.operation) ? kGrhBytes : 0},
      sources_{sources_for(trial, role)},
      landings_{landings_for(trial, role)},
      ours_{role == Role::kClient ? trial.seed : ~trial.seed},
      theirs_{role == Role::kClient ? ~trial.seed : trial.seed},
      queues_{std::move(id),
              {.type = is_datagram(trial.operation) ? IBV_QPT_UD : IBV_QPT_RC,
               .sends = trial.depth,
               .receives = std::max(receives_of(trial, role), 1U),
               .inline_bytes = trial.inlined && !fetches(trial.operation) ? trial.size : 0,
               .memory_bytes = landings_.end(),
               .remote_access = remote_access(trial, role),
               .mapped = trial.mapped}},
      qp_{queues_.qp()},
      cq_{queues_.cq()} {
  for (std::uint32_t slot = 0; slot < sources_.count; ++slot) ours_.fill(source(slot), slot);
  // The counter starts at the seed, and each atomic adds one.
  if (role == Role::kServer && is_atomic(trial.operation)) {
    std::memcpy(source(0).data(), &trial.seed, kAtomicBytes);
  }
  make_sends(batch);
  make_receives();
}

void Endpoint::make_sends(std::uint32_t batch) {
  const bool fetching = fetches(trial_.operation);
  const bool credits = !fetching && sources_.count == 0;
  flags_ = queues_.has_inline() && !credits ? IBV_SEND_INLINE : 0;
  signal_interval_ = std::max(std::min(trial_.depth / 4, kMostUnsignalledBytes / trial_.size), 1U);
  send_pieces_.assign(
      batch, {address_of(fetching ? landing(0) : source(0)), trial_.size, queues_.region().lkey});
  sends_.resize(batch);
  for (std::uint32_t index = 0; index < batch; ++index) {
    sends_[index] = {.next = index + 1 < batch ? &sends_[index + 1] : nullptr,
                     .sg_list = &send_pieces_[index],
                     .num_sge = credits ? 0 : 1,
                     .opcode = opcode(trial_.operation)};
  }
}

void Endpoint::make_receives() {
  for (std::size_t index = 0; index < receives_.size(); ++index) {
    receive_pieces_[index] = {address_of(landing(0)) - header_bytes_, trial_.size + header_bytes_,
                              queues_.region().lkey};
    receives_[index] = {.wr_id = kIsReceive,
                        .next = index + 1 < receives_.size() ? &receives_[index + 1] : nullptr,
                        .sg_list = &receive_pieces_[index],
                        .num_sge = landings_.count == 0 ? 0 : 1};
  }
  unposted_ = receives_of(trial_, role_);
  replenish();
}

void Endpoint::post_receives() {
  const std::uint32_t count = std::min<std::uint32_t>(unposted_, receives_.size());
  const std::span requests = std::span{receives_}.last(count);
  if (landings_.count > 1) {
    for (ibv_recv_wr& request : requests) {
      request.wr_id = kIsReceive | receives_posted_;
      request.sg_list->addr = address_of(landing(receives_posted_++)) - header_bytes_;
    }
  }
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_recv(qp_, requests.data(), &refused); error != 0) {
    fail_to_post(error);
  }
  unposted_ -= count;
}

Place Endpoint::place() const {
  if (remote_access(trial_, role_) == 0) return {.qp_number = qp_->qp_num};
  return {address_of(fetches(trial_.operation) ? source(0) : landing(0)), queues_.region().rkey,
          qp_->qp_num};
}

void Endpoint::aim(const Place& peer, const ibv_ah_attr& path) {
  remote_address_ = peer.address;
  ibv_ah* const handle = is_datagram(trial_.operation) ? queues_.address_handle(path) : nullptr;
  for (ibv_send_wr& request : sends_) {
    if (handle != nullptr) {
      request.wr.ud = {handle, peer.qp_number, RDMA_UDP_QKEY};
    } else if (is_atomic(trial_.operation)) {
      request.wr.atomic = {.remote_addr = peer.address, .compare_add = 1, .rkey = peer.key};
    } else {
      request.wr.rdma = {peer.address, peer.key};
    }
  }
}

void Endpoint::stage(ibv_send_wr& request, std::uint64_t number, std::uint64_t content) const {
  const std::span buffer = fetches(trial_.operation) ? landing(number) : source(number);
  const std::uint64_t slot = number % trial_.depth;
  request.sg_list->addr = address_of(buffer);
  if (is_atomic(trial_.operation)) {
    const std::uint64_t wrong = ~(trial_.seed + number);
    std::memcpy(buffer.data(), &wrong, kAtomicBytes);
  } else if (trial_.operation == Operation::kRead) {
    theirs_.spoil(buffer, slot);
  } else {
    ours_.fill(buffer, content);
  }
  if (request.opcode == IBV_WR_RDMA_READ ||
      (request.opcode == IBV_WR_RDMA_WRITE && !is_two_way(trial_))) {
    request.wr.rdma.remote_addr = remote_address_ + slot * sources_.stride;
  }
}

void Endpoint::check_marked(std::uint64_t number) const {
  const std::span message = landing(0);
  // The mark may have come in a store of 4 or 8 bytes, and ThreadSanitizer pairs an acquire only
  // with a release at the same address.
  for (const std::size_t width : {4, 8}) {
    if (message.size() < width) break;
    __atomic_load_n(reinterpret_cast<const std::uint8_t*>(message.last(width).data()),
                    __ATOMIC_ACQUIRE);
  }
  if (message.back() != arrival_mark(number)) {
    fail("the data is wrong: the last byte of a message is ", static_cast<unsigned>(message.back()),
         ", not ", static_cast<unsigned>(arrival_mark(number)));
  }
  theirs_.check(message.first(message.size() - 1), number);
}

void Endpoint::check_fetched(std::uint64_t number) const {
  if (trial_.operation == Operation::kRead) {
    theirs_.check(landing(number), number % trial_.depth);
  } else {
    check_atomic(landing(number), number);
  }
}

void Endpoint::check_counter(std::uint64_t operations) const {
  check_atomic(source(0), operations);
}

void Endpoint::check_atomic(std::span<const std::byte> counter, std::uint64_t operations) const {
  std::uint64_t value = 0;
  std::memcpy(&value, counter.data(), kAtomicBytes);
  if (value == trial_.seed + operations) return;
  fail("the data is wrong: after ", operations, " atomic operations the counter has moved by ",
       static_cast<std::int64_t>(value - trial_.seed));
}

void Endpoint::fail_to_post(int error) {
  fail<Symptom>("cannot post a work request: ", reason(error));
}

void Endpoint::fail_to_complete(ibv_wc_status status) {
  fail<Symptom>("a work request failed: ", ibv_wc_status_str(status));
}

}  // namespace anyverbs::cli::perf
