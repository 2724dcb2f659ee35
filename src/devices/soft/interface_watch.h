// Tells open devices when their network interface changes. Every call needs the host's lock.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/list.h"
#include "os/interfaces.h"
#include "os/poller.h"
#include "soft/description.h"

namespace anyverbs::soft {

class InterfaceWatch final : public os::Watcher {
 public:
  // Gets the interface as it is now. One that has gone is down and has no addresses, until another
  // takes its name.
  using Callback = std::function<void(const os::Interface&)>;

  class Subscription {
    friend class InterfaceWatch;
    std::string name_;
    const Description* description_ = nullptr;
    Callback callback_;
    Hook<Subscription> listed_{this};
  };

  explicit InterfaceWatch(os::Poller& poller) : poller_{poller} {}
  ~InterfaceWatch() { poller_.forget(notices_.handle()); }
  Status open();

  // Lasts as long as `subscription`. If the device is open already, `description` becomes a copy of
  // that one's, so that their GID indexes agree.
  void subscribe(Subscription& subscription, const std::string& name, Description& description,
                 Callback callback);
  // For callers who cannot wait for the background thread, or have none.
  void catch_up();
  // Whether some interface has `address` now.
  bool is_own(const IpAddress& address);
  const std::vector<os::Interface>& all() {
    catch_up();
    return interfaces_;
  }

  // Any interface may have changed. It must not call back.
  std::function<void()> on_change;

  void on_readable() override { catch_up(); }

 private:
  os::Poller& poller_;
  os::InterfaceNotices notices_;
  bool stale_ = true;
  std::vector<os::Interface> interfaces_;
  List<Subscription> subscriptions_;
};

}  // namespace anyverbs::soft
