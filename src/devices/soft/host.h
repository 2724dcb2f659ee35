// A process's one engine, joined to its links. All of its open soft devices share it, and one lock
// covers it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/engine.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/thread.h"
#include "soft/express.h"
#include "soft/links.h"
#include "soft/local/publisher.h"
#include "soft/progress.h"
#include "soft/reporter.h"
#include "soft/services.h"
#include "soft/status_desk.h"
#include "soft/xrc_domains.h"

namespace anyverbs::soft {

inline constexpr Error kInherited{
    Errc::kIo, "the device was opened before fork(); the child must open it again"};

class Host {
 public:
  // Holds the lock for a call that is not on the data path, and then sends what that call caused.
  class Call {
   public:
    explicit Call(Host& host) : host_{host} { host.lock_.lock(); }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      host_.progress_.after_change();
      host_.lock_.unlock();
    }

   private:
    os::NoCancellation no_cancellation_;
    Host& host_;
  };

  static Result<std::shared_ptr<Host>> create(local::Segments& segments);
  explicit Host(local::Segments& segments);
  ~Host();

  // True in a forked child, where the host has lost its thread, sockets and rings; and in the last
  // moments of a Windows process, which are much the same.
  bool inherited() const { return inherited_ || os::other_threads_are_gone(); }
  void mark_inherited() { inherited_ = true; }
  // Keeps objects of an inherited host, which like it must never be destroyed.
  void bequeath(std::shared_ptr<void> objects) { bequests_.push_back(std::move(objects)); }

  os::Lock& lock() { return lock_; }

  // All below need the lock.
  engine::Engine& engine() { return engine_; }
  Links& links() { return links_; }
  Express& express() { return express_; }
  Progress& progress() { return progress_; }
  InterfaceWatch& interfaces() { return links_.interfaces; }
  XrcDomains& xrc_domains() { return xrc_domains_; }

  engine::Domain new_domain() { return ++last_domain_; }

  // Starts the thread and takes a block of queue pair numbers, unless that is done.
  Status start();
  // Sends what is held back, and what peers should hear of our going.
  void before_exit();

  // An unpredictable one.
  Result<std::uint32_t> free_qp_number();

  Status open_port();
  // Chooses the link for `route`, and opens what that needs.
  Result<engine::Destination> reach(const wire::Route& route);
  // The same for a connection. The driver's queue pairs know only RoCEv2, even on this host.
  Result<engine::Destination> reach(const wire::Route& route, std::uint32_t qp_number);

  Result<engine::Destination> reach_group(const wire::Route& route, bool loopback);
  // False if the queue pair was in the group already.
  Result<bool> attach(const multicast::Group& group, std::uint32_t qp_number);

  // Opens a region to shortcuts. Returns a segment if peers can map its memory.
  std::shared_ptr<local::Segment> publish(const engine::Region& region);
  // Once this returns, no peer touches the region but by packets.
  void withdraw(const engine::Region& region, std::shared_ptr<local::Segment> segment);

 private:
  class PausedShortcuts;

  Result<engine::Destination> reach_by_wire(const wire::Route& route);
  std::shared_ptr<local::Segment> make_mappable(const engine::Region& region);

  os::Lock lock_;
  bool inherited_ = false;
  Progress progress_;
  local::Segments& segments_;
  Services services_;
  local::Publisher publisher_;
  Express express_;
  Links links_;
  XrcDomains xrc_domains_;
  Troubles troubles_;
  Reporter reporter_;
  engine::Engine engine_;
  StatusDesk status_desk_;
  engine::Domain last_domain_ = 0;
  std::vector<std::shared_ptr<void>> bequests_;
};

}  // namespace anyverbs::soft
