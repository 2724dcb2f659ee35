#include "soft/interface_watch.h"

#include <algorithm>

namespace anyverbs::soft {

Status InterfaceWatch::open() {
  if (const Status opened = notices_.open(); !opened) return opened;
  return poller_.watch(notices_.handle(), *this);
}

void InterfaceWatch::subscribe(Subscription& subscription, const std::string& name,
                               Description& description, Callback callback) {
  subscriptions_.for_each([&](const Subscription& other) {
    if (other.name_ == name) description = *other.description_;
  });
  subscription.name_ = name;
  subscription.description_ = &description;
  subscription.callback_ = std::move(callback);
  subscriptions_.push(subscription.listed_);
}

void InterfaceWatch::catch_up() {
  stale_ |= notices_.take();
  if (!stale_) return;
  Result<std::vector<os::Interface>> interfaces = os::interfaces();
  if (!interfaces) return;
  subscriptions_.for_each([&](const Subscription& subscription) {
    auto found = std::ranges::find(*interfaces, subscription.description_->interface(),
                                   &os::Interface::index);
    if (found == interfaces->end()) {
      found = std::ranges::find(*interfaces, subscription.name_, &os::Interface::name);
    }
    subscription.callback_(found != interfaces->end() ? *found : os::Interface{});
  });
  interfaces_ = std::move(*interfaces);
  stale_ = false;
  if (on_change) on_change();
}

bool InterfaceWatch::is_own(const IpAddress& address) {
  catch_up();
  return std::ranges::any_of(interfaces_, [&](const os::Interface& interface) {
    return std::ranges::count(interface.addresses, address) != 0;
  });
}

}  // namespace anyverbs::soft
