#include "soft/local/hub.h"

#include <algorithm>
#include <new>

#include "os/clock.h"
#include "os/random.h"

namespace anyverbs::soft::local {
namespace {

// Beyond this many rings, idle ones are not polled, so that a poll's cost follows the work.
constexpr std::size_t kAlwaysPolled = 8;
constexpr engine::Nanoseconds kListeningPause = 100 * engine::kMillisecond;
constexpr std::size_t kMaxSilentCallers = 64;
// A process needs one for each of our blocks. It may have closed as many without our noticing yet.
constexpr std::size_t kMaxCallsPerProcess = std::size_t{2} * kMaxBlocksPerProcess;

}  // namespace

class Hub::Listener final : public os::Watcher {
 public:
  Listener(Hub& hub, os::LocalSocket listening, std::uint32_t block_row)
      : socket{std::move(listening)}, row{block_row}, hub_{hub} {}
  ~Listener() { hub_.poller_.forget(socket.handle()); }

  void on_readable() override { hub_.accept(*this); }

  const os::LocalSocket socket;
  const std::uint32_t row;

 private:
  Hub& hub_;
};

Hub::Hub(os::Poller& poller, Inbox& inbox, Publisher& publisher)
    : poller_{poller}, inbox_{inbox}, publisher_{publisher} {
  blocks_.reserve(kMaxBlocksPerProcess);
  listeners_.reserve(kMaxBlocksPerProcess + 1);
}

Hub::~Hub() = default;

Status Hub::claim_block() {
  constexpr std::uint32_t kBlocks = kLastBlock - kFirstBlock + 1;
  const std::uint64_t start = os::random_bits() % kBlocks;
  for (std::uint32_t step = 0; step < kBlocks; ++step) {
    const auto block = static_cast<std::uint32_t>(kFirstBlock + (start + step) % kBlocks);
    const Status listening = listen(block, static_cast<std::uint32_t>(blocks_.size()));
    if (listening.error().code == Errc::kAddressInUse) continue;
    if (listening) blocks_.push_back(block);
    return listening;
  }
  return Error{Errc::kNoMemory, "this host's processes have taken all queue pair numbers"};
}

Status Hub::listen(std::uint32_t block, std::uint32_t row) {
  Result<os::LocalSocket> socket = os::LocalSocket::listen(block_name(block));
  if (!socket) return socket.error();
  auto listener = std::make_unique<Listener>(*this, std::move(*socket), row);
  const Status watched = poller_.watch(listener->socket.handle(), *listener);
  if (watched) listeners_.push_back(std::move(listener));
  return watched;
}

Status Hub::claim_kernel_block(DriverSink sink) {
  const Status listening = listen(kKernelBlock, kKernelRow);
  if (listening.error().code == Errc::kAddressInUse) {
    return Error{Errc::kBusy, "another relay runs on this host"};
  }
  if (listening) driver_ = std::move(sink);
  return listening;
}

void Hub::release_kernel_block() {
  std::erase_if(listeners_, [](const auto& listener) { return listener->row == kKernelRow; });
  std::erase_if(inbound_, [](const auto& entry) { return entry.second->row_ == kKernelRow; });
  driver_ = nullptr;
}

std::uint32_t Hub::row_of(std::uint32_t block) const {
  return static_cast<std::uint32_t>(std::find(blocks_.begin(), blocks_.end(), block) -
                                    blocks_.begin());
}

void Hub::accept(const Listener& listener) {
  Result<os::LocalSocket> socket = listener.socket.accept();
  if (socket) {
    auto inbound = std::make_unique<Inbound>(*this, std::move(*socket), listener.row);
    if (!poller_.watch(inbound->handle(), *inbound)) return;
    Inbound& caller = *inbound;
    inbound_[&caller] = std::move(inbound);
    silent_.push(caller.silent_);
    caller.on_readable();
    limit_silent_callers();
  } else if (socket.error().code != Errc::kWouldBlock) {
    // The caller stays in the queue, and would keep the poller awake.
    if (complaints_.allows()) {
      log(LogLevel::kWarn, "a peer on this host has to wait: %s", socket.error().reason);
    }
    poller_.forget(listener.socket.handle());
    listen_again_at_ = os::now() + kListeningPause;
  }
}

void Hub::remove(Inbound& inbound) {
  const bool had_ring = !inbound.silent_.linked();
  inbound_.erase(&inbound);
  if (had_ring) on_caller_gone();
}

// A real peer that loses its call this way finds that it cannot say hello, and calls again.
void Hub::limit_silent_callers() {
  std::size_t count = 0;
  silent_.for_each([&](const Inbound& /*inbound*/) { ++count; });
  if (count <= kMaxSilentCallers) return;
  Inbound* const oldest = silent_.front();
  oldest->on_readable();
  if (silent_.front() != oldest) return;
  remove(*oldest);
  if (complaints_.allows()) {
    log(LogLevel::kWarn, "hung up on a caller on this host: more than %zu have said nothing",
        kMaxSilentCallers);
  }
}

bool Hub::admit_caller(const os::PeerIdentity& peer) {
  const auto calls = static_cast<std::size_t>(std::ranges::count_if(
      inbound_, [&](const auto& entry) { return entry.second->peer().has_process_of(peer); }));
  if (calls < kMaxCallsPerProcess) return static_cast<bool>(make_room_for(peer));
  if (complaints_.allows()) {
    log(LogLevel::kWarn, "hung up on process %u, which has the limit of %zu links to us already",
        peer.process, kMaxCallsPerProcess);
  }
  return false;
}

// Other users can make us open links, and the program needs descriptors too.
Status Hub::make_room_for(const os::PeerIdentity& peer) {
  if (peer.same_user) return {};
  const auto is_strangers = [](const auto& entry) { return !entry.second->peer().same_user; };
  const auto links = static_cast<std::size_t>(std::ranges::count_if(inbound_, is_strangers) +
                                              std::ranges::count_if(outbound_, is_strangers));
  if (links < os::LocalSocket::most_handles() / 2) return {};
  constexpr Error kFull{Errc::kTooManyFiles,
                        "links with other users' processes take half of the limit on open files"};
  if (complaints_.allows())
    log(LogLevel::kWarn, "refused process %u: %s", peer.process, kFull.reason);
  return kFull;
}

Result<std::shared_ptr<Outbound>> Hub::connect(std::uint32_t block) {
  retired_.reserve(retired_.size() + outbound_.size() + 1);
  Result<std::shared_ptr<Outbound>> link = Outbound::connect(*this, block);
  if (link) outbound_[block] = *link;
  return link;
}

Outbound* Hub::find_link(std::uint32_t block) {
  if (const auto known = outbound_.find(block); known != outbound_.end())
    return known->second.get();
  try {
    return connect(block)->get();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

Result<std::shared_ptr<Outbound>> Hub::hold_link(std::uint32_t block) {
  if (const auto known = outbound_.find(block); known != outbound_.end()) return known->second;
  Result<std::shared_ptr<Outbound>> link = connect(block);
  if (link.error().code != Errc::kUnreachable) return link;
  Result<os::Mapping> unread = os::Mapping::anonymous(sizeof(Ring));
  if (!unread) return unread.error();
  return std::make_shared<Outbound>(*this, block, os::LocalSocket{}, std::move(*unread));
}

void Hub::retire(Outbound& link) {
  before_unmapping();
  link.disconnect();
  retired_.push_back(std::move(outbound_.extract(link.block()).mapped()));
  on_peer_gone(link.block());
}

bool Hub::announce_sleep() {
  while (Outbound* const link = full_.pop()) link->announce_sleep();
  bool quiet = true;
  polled_.for_each([&](Inbound& inbound) { quiet &= inbound.announce_sleep(); });
  return quiet;
}

void Hub::tidy(engine::Nanoseconds now) {
  polled_.for_each([this](Inbound& inbound) {
    inbound.return_room();
    if (inbound_.size() > kAlwaysPolled) inbound.rest_if_idle();
  });
  std::erase_if(retired_, [](const auto& link) { return !link->has_waiters(); });

  if (now < listen_again_at_) return;
  listen_again_at_ = engine::kNever;
  for (const std::unique_ptr<Listener>& listener : listeners_) {
    poller_.forget(listener->socket.handle());
    if (!poller_.watch(listener->socket.handle(), *listener)) {
      listen_again_at_ = now + kListeningPause;
    }
  }
}

void Hub::wait_for_shortcuts() const {
  ++std::atomic_ref{publisher_.directory().revocations};
  const Withdrawal withdrawal = publisher_.take_withdrawal();
  for (const auto& [key, inbound] : inbound_) inbound->wait_for_shortcut(withdrawal);
}

void Hub::forget_segment(std::uint32_t id) {
  for (const auto& [key, inbound] : inbound_) inbound->forget_segment(id);
}

}  // namespace anyverbs::soft::local
