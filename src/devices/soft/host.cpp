#include "soft/host.h"

#include "os/clock.h"
#include "os/guarded_memory.h"
#include "os/random.h"
#include "soft/tap/tap.h"
#include "support/settings.h"

namespace anyverbs::soft {

constexpr engine::Nanoseconds kSendersPatience = 50 * engine::kMillisecond;

// While pages move, a peer's copy into another region on those pages could be lost.
class Host::PausedShortcuts {
 public:
  explicit PausedShortcuts(Host& host) : directory_{host.publisher_.directory()} {
    host.express_.revoke_all();
    directory_.paused.store(1);
    host.links_.hub.wait_for_shortcuts();
  }
  PausedShortcuts(const PausedShortcuts&) = delete;
  PausedShortcuts& operator=(const PausedShortcuts&) = delete;
  ~PausedShortcuts() { directory_.paused.store(0); }

 private:
  local::Directory& directory_;
};

Result<std::shared_ptr<Host>> Host::create(local::Segments& segments) {
  auto host = std::make_shared<Host>(segments);
  if (const Status opened = host->links_.poller.open(); !opened) return opened.error();
  if (const Status opened = host->interfaces().open(); !opened) return opened.error();
  // A peer that may copy from us also expects us to copy from it, and would lend us its SENDs.
  const bool kernel_copy = settings().kernel_copy && !host->links_.tap;
  if (const Status opened = host->publisher_.open(kernel_copy); !opened) return opened.error();
  if (const Status opened = host->links_.tap ? host->links_.tap->open() : Status{}; !opened) {
    return opened.error();
  }
  return host;
}

Host::Host(local::Segments& segments)
    : progress_{lock_, engine_, links_},
      segments_{segments},
      express_{publisher_, engine_},
      links_{engine_, publisher_},
      troubles_{engine_},
      reporter_{publisher_, links_, troubles_},
      engine_{{services_, services_, reporter_, links_, services_}},
      status_desk_{engine_, links_, troubles_} {
  links_.hub.before_unmapping = [this] { express_.revoke_all(); };
}

Host::~Host() {
  const os::NoCancellation while_joining;
  progress_.stop();
  before_exit();
  links_.manager.reset();
}

void Host::before_exit() {
  if (links_.tap) links_.tap->hand_over();
  if (links_.manager) links_.manager->before_exit();
  progress_.release_all();
  if (links_.tap) links_.tap->hand_over();
  links_.groups.backlogs().hand_over();
}

Status Host::start() {
  if (!links_.manager) links_.manager = make_manager(*this);
  if (const Status started = progress_.start(publisher_.directory().lifeline); !started) {
    return started;
  }
  if (!links_.hub.blocks().empty()) return {};
  if (const Status claimed = links_.hub.claim_block(); !claimed) return claimed;
  status_desk_.open();
  return {};
}

Result<std::uint32_t> Host::free_qp_number() {
  const std::uint32_t in_use = engine_.queue_pair_count();
  if (in_use == local::kMaxQueuePairs) {
    return Error{Errc::kNoMemory, "there are max_qp queue pairs already, 57344"};
  }
  if (const Status started = start(); !started) return started.error();
  const std::vector<std::uint32_t>& blocks = links_.hub.blocks();
  if (in_use == blocks.size() * local::kQueuePairsPerBlock) {
    if (const Status claimed = links_.hub.claim_block(); !claimed) return claimed.error();
    links_.port.note_new_block();
  }

  // Full blocks take eight tries, which one secret seed serves as well as eight system calls.
  for (std::uint64_t bits = os::random_bits();; bits = bits * 6364136223846793005U + 1) {
    const std::uint32_t block = blocks[(bits >> 48) % blocks.size()];
    const std::uint32_t number = block << local::kBlockShift | (bits >> 32) % local::kBlockSize;
    if (!engine_.has_queue_pair(number)) return number;
  }
}

Status Host::open_port() {
  if (links_.port.is_open()) return {};
  if (const Status started = start(); !started) return started;
  if (const Status opened = links_.port.open(); !opened) return opened;
  while (links_.port.settling()) {
    progress_.step();
    os::yield();
  }
  // The thread has a new socket to watch.
  links_.poller.wake();
  return {};
}

Result<engine::Destination> Host::reach(const wire::Route& route) {
  if (links_.is_local(route.destination)) return engine::Destination{route, true};
  return reach_by_wire(route);
}

Result<engine::Destination> Host::reach(const wire::Route& route, std::uint32_t qp_number) {
  return local::block_of(qp_number) == kKernelBlock ? reach_by_wire(route) : reach(route);
}

Result<engine::Destination> Host::reach_by_wire(const wire::Route& route) {
  if (const Status prepared = links_.sender.prepare(route); !prepared) return prepared.error();
  if (const Status opened = open_port(); !opened) return opened.error();
  return engine::Destination{route, false};
}

Result<engine::Destination> Host::reach_group(const wire::Route& route, bool loopback) {
  if (const Status started = start(); !started) return started.error();
  const bool udp_only = settings().link == LinkChoice::kUdp;
  if (!udp_only) {
    if (const Status told = links_.groups.follow_members(); !told) return told.error();
  }
  if (route.source.is_v4() != route.destination.is_v4() || (loopback && !udp_only)) {
    if (udp_only) return invalid("the device has no address of the group's family");
    return engine::Destination{route, true};
  }
  if (const Status prepared = links_.sender.prepare(route); !prepared) return prepared.error();
  return engine::Destination{route, false};
}

Result<bool> Host::attach(const multicast::Group& group, std::uint32_t qp_number) {
  const Result<bool> is_new = links_.groups.attach(group, qp_number);
  // What is sent after this call must arrive, so senders have to know of us, unless they are
  // stopped.
  const engine::Nanoseconds patience = os::now() + kSendersPatience;
  while (links_.groups.awaits_senders() && os::now() < patience) {
    progress_.step();
    os::yield();
  }
  links_.groups.stop_awaiting_senders();
  return is_new;
}

std::shared_ptr<local::Segment> Host::make_mappable(const engine::Region& region) {
  const std::span range{region.base, region.grant.length};
  std::shared_ptr<local::Segment> allocated = segments_.find(range);
  if (allocated || !settings().zero_copy || links_.tap) return allocated;

  const PausedShortcuts paused{*this};
  const Result<std::shared_ptr<local::Segment>> moved = segments_.move(range);
  if (!moved) {
    log(LogLevel::kInfo, "the region of %zu bytes at %p gets no zero-copy: %s", range.size(),
        static_cast<void*>(range.data()), moved.error().reason);
  }
  return *moved;
}

std::shared_ptr<local::Segment> Host::publish(const engine::Region& region) {
  os::guard_memory_accesses();
  std::shared_ptr<local::Segment> segment;
  try {
    // A region for local use is published only so that its SENDs can be lent. The pages of an
    // on-demand one are whichever are mapped at the time.
    const engine::Access access = region.grant.access;
    if ((access & (engine::kRemoteAccess | engine::kBindWindows)) != 0 &&
        (access & engine::kOnDemand) == 0) {
      segment = make_mappable(region);
    }
    publisher_.publish(region, segment.get());
  } catch (const std::bad_alloc&) {
    // Peers reach it through the ring.
  }
  return segment;
}

void Host::withdraw(const engine::Region& region, std::shared_ptr<local::Segment> segment) {
  express_.revoke_all();
  if (publisher_.withdraw(region, segment.get())) links_.hub.forget_segment(segment->id());
  if (segment && segment->moved() != nullptr) {
    const PausedShortcuts paused{*this};
    segment.reset();
  } else {
    links_.hub.wait_for_shortcuts();
  }
}

}  // namespace anyverbs::soft
