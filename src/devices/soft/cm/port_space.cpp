// The kernel keeps two processes from holding one name. Names that differ and yet clash, such as an
// address and a wildcard, are found in the list of names: each looks again after taking its own, so
// of two that race, at least one sees the other and backs off.
#include "soft/cm/port_space.h"

#include <chrono>
#include <thread>

#include "os/clock.h"
#include "os/random.h"
#include "soft/cm/service_name.h"
#include "soft/local/control.h"

namespace anyverbs::soft {
namespace {

constexpr int kTries = 8;
constexpr std::uint64_t kLongestBackOffMicroseconds = 2000;
constexpr engine::Nanoseconds kAnsweringPause = 100 * engine::kMillisecond;
constexpr Error kNoneFree{Errc::kNoAddress, "every port in the range is in use"};

bool has_prefix(const std::set<std::string>& names, const std::string& prefix) {
  const auto found = names.lower_bound(prefix);
  return found != names.end() && found->starts_with(prefix);
}

bool is_clash(const Status& status) {
  return status.error().code == Errc::kAddressInUse || status.error().code == Errc::kNoAddress;
}

Result<os::LocalSocket> listen_on(const std::string& name) {
  return os::LocalSocket::listen(std::string{kServicePrefix} + name);
}

std::string name_for(const Claim& claim, bool shared) {
  std::string name = name_of_claim(claim.service_id, claim.binding);
  if (shared) name.append("/").append(std::to_string(os::random_bits() >> 16));
  return name;
}

}  // namespace

Claim::~Claim() {
  if (borrowed_) space_.give_back(service_id);
  space_.drop_name(*this);
}

void Claim::on_readable() { space_.answer(*this); }

// If the system will not list them, we still know our own.
PortSpace::Names PortSpace::names(const std::string& prefix) const {
  Names all;
  const Result<Names> listed = os::LocalSocket::names(std::string{kServicePrefix} + prefix);
  for (const std::string& rest : *listed) all.insert(prefix + rest);
  for (auto own = claims_.lower_bound(prefix);
       own != claims_.end() && own->first.starts_with(prefix); ++own) {
    all.insert(own->first);
  }
  return all;
}

Status PortSpace::check(const Claim& claim, const std::string& name) const {
  for (const std::string& other : names(name_of_id(claim.service_id))) {
    // Whether `name` itself is free, the kernel decides.
    if (other == claim.name_ || other == name) continue;
    if (const Status apart = check_clash(name, other); !apart) return apart;
  }
  return {};
}

Status PortSpace::try_name(Claim& claim, const std::string& name, bool shared) {
  Result<os::LocalSocket> socket = listen_on(name);
  if (!socket) {
    return socket.error().code == Errc::kAddressInUse ? check_clash(name, name) : socket.error();
  }
  if (!check(claim, name)) return Error{Errc::kWouldBlock, "another process wants the port too"};
  return keep_name(claim, name, std::move(*socket), shared);
}

Status PortSpace::keep_name(Claim& claim, const std::string& name, os::LocalSocket socket,
                            bool shared) {
  std::string kept = name;
  claims_[name] = &claim;
  if (const Status watched = poller_.watch(socket.handle(), claim); !watched) {
    claims_.erase(name);
    return watched;
  }
  drop_name(claim);
  claim.name_ = std::move(kept);
  claim.socket_ = std::move(socket);
  claim.shared_ = shared;
  return {};
}

Status PortSpace::take_name(Claim& claim, bool shared) {
  const std::string name = name_for(claim, shared);
  for (int tries = 0; tries < kTries; ++tries) {
    if (const Status apart = check(claim, name); !apart) return apart;
    const Status taken = try_name(claim, name, shared);
    if (taken.error().code != Errc::kWouldBlock) return taken;
    std::this_thread::sleep_for(
        std::chrono::microseconds{os::random_bits() % kLongestBackOffMicroseconds});
  }
  return Error{Errc::kAddressInUse, "other processes keep taking the port"};
}

void PortSpace::drop_name(Claim& claim) {
  poller_.forget(claim.socket_.handle());
  claims_.erase(claim.name_);
}

Result<std::unique_ptr<Claim>> PortSpace::claim(std::uint64_t service_id,
                                                const table::Binding& binding) {
  auto claim = std::make_unique<Claim>(*this, service_id, binding);
  if (const Status taken = take_name(*claim, binding.reuse); !taken) return taken.error();
  return claim;
}

bool PortSpace::is_unused(std::uint64_t id, const Names& taken) const {
  const std::uint64_t run = id - id % kRunLength;
  return !has_prefix(taken, name_of_id(id)) && !taken.contains(name_of_run(run)) &&
         !runs_.contains(run);
}

// Listing the names is most of what a claim costs, and a random id is nearly always unused. So this
// takes the name first, and looks only once.
std::unique_ptr<Claim> PortSpace::claim_if_unused(std::uint64_t id, const table::Binding& binding) {
  auto claim = std::make_unique<Claim>(*this, id, binding);
  const std::string name = name_for(*claim, binding.reuse);
  Result<os::LocalSocket> socket = listen_on(name);
  if (!socket) return nullptr;
  Names others = names("");
  others.erase(name);
  if (!is_unused(id, others) || !keep_name(*claim, name, std::move(*socket), binding.reuse)) {
    return nullptr;
  }
  return claim;
}

Result<std::unique_ptr<Claim>> PortSpace::claim_any(table::ServiceRange range,
                                                    const table::Binding& binding) {
  if (range.count == 0) return kNoneFree;
  const std::uint64_t start = os::random_bits() >> 32;
  if (auto claim = claim_if_unused(range.first + start % range.count, binding)) return claim;

  const Names taken = names("");
  for (std::uint64_t step = 0; step < range.count; ++step) {
    const std::uint64_t id = range.first + (start + step) % range.count;
    if (!is_unused(id, taken)) continue;
    Result<std::unique_ptr<Claim>> claimed = claim(id, binding);
    if (!is_clash(claimed.error())) return claimed;
  }
  return kNoneFree;
}

Status PortSpace::make_exclusive(Claim& claim) {
  if (claim.borrowed_) return invalid("a borrowed service id cannot listen");
  return claim.shared_ ? take_name(claim, false) : Status{};
}

std::unique_ptr<Claim> PortSpace::lend(std::uint64_t first, Run& run, table::ServiceRange range) {
  for (std::uint32_t step = 0; step < kRunLength && ~run.lent != 0; ++step) {
    const std::uint32_t place = run.next++ % kRunLength;
    if ((run.lent >> place & 1) != 0 || first + place - range.first >= range.count) continue;
    auto claim = std::make_unique<Claim>(*this, first + place, table::Binding{});
    claim->borrowed_ = true;
    run.lent |= 1U << place;
    return claim;
  }
  return nullptr;
}

Result<std::unique_ptr<Claim>> PortSpace::borrow(table::ServiceRange range) {
  for (auto& [first, run] : runs_) {
    if (std::unique_ptr<Claim> claim = lend(first, run, range)) return claim;
  }
  if (range.count == 0) return kNoneFree;

  const Names taken = names("");
  const std::uint64_t lowest = range.first / kRunLength;
  const std::uint64_t runs = (range.first + range.count - 1) / kRunLength - lowest + 1;
  const std::uint64_t start = os::random_bits() >> 32;
  for (std::uint64_t step = 0; step < runs; ++step) {
    const std::uint64_t first = (lowest + (start + step) % runs) * kRunLength;
    bool claimed = false;
    for (std::uint64_t id = first; id - first < kRunLength; ++id) {
      claimed = claimed || has_prefix(taken, name_of_id(id));
    }
    if (claimed) continue;
    Result<os::LocalSocket> name = listen_on(name_of_run(first));
    if (name.error().code == Errc::kAddressInUse) continue;
    if (!name) return name.error();
    return lend(first, runs_[first] = {std::move(*name)}, range);
  }
  return kNoneFree;
}

// The last run is kept, for a program that makes one connection after another.
void PortSpace::give_back(std::uint64_t service_id) {
  const auto run = runs_.find(service_id - service_id % kRunLength);
  run->second.lent &= ~(1U << service_id % kRunLength);
  if (run->second.lent == 0 && runs_.size() > 1) runs_.erase(run);
}

Claim* PortSpace::find(std::uint64_t service_id, const wire::Route& route) const {
  if (claims_.empty()) return nullptr;
  for (const std::string& name : names_to_try(service_id, route)) {
    if (const auto found = claims_.find(name); found != claims_.end()) return found->second;
  }
  return nullptr;
}

void PortSpace::answer(Claim& claim) {
  const Result<os::LocalSocket> caller = claim.socket_.accept();
  if (caller) {
    const ServiceAnswer answer{local::kLayoutVersion,
                               claim.for_driver ? kKernelBlock : outbox_.own_block()};
    caller->send(std::as_bytes(std::span{&answer, 1}), nullptr);
  } else if (caller.error().code != Errc::kWouldBlock) {
    // The caller stays in the queue, and would keep the poller awake.
    poller_.forget(claim.socket_.handle());
    answer_again_at_ = os::now() + kAnsweringPause;
  }
}

void PortSpace::tidy(engine::Nanoseconds now) {
  if (now < answer_again_at_) return;
  answer_again_at_ = engine::kNever;
  for (const auto& [name, claim] : claims_) {
    poller_.forget(claim->socket_.handle());
    if (!poller_.watch(claim->socket_.handle(), *claim)) answer_again_at_ = now + kAnsweringPause;
  }
}

}  // namespace anyverbs::soft
