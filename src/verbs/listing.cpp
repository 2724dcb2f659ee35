#include "listing.h"

#include <anyverbs/soft.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "call.h"
#include "direct_build.h"
#include "netdirect/netdirect.h"
#include "soft/soft.h"
#include "support/caller_errno.h"
#include "support/device_choice.h"
#include "support/log.h"
#include "support/settings.h"

namespace anyverbs::verbs {
namespace {

struct Source {
  DeviceKind kind;
  const char* activity;  // For the log.
  Result<std::vector<Device*>> (*devices)();
};

// Our own devices. They follow the system's cards, in this order.
constexpr Source kSources[] = {
    {DeviceKind::kNetDirect, "listing NetworkDirect devices", netdirect::devices},
    {DeviceKind::kSoft, "listing soft devices", soft::devices},
};

thread_local bool listing_for_system = false;
// The system's library reads sysfs while it lists, with its lock held, and under `anyverbs run`
// such a read lists the devices.
thread_local bool system_is_listing = false;

// The slot after the null holds the Cards. Old programs release the list with free().
Result<ibv_device**> to_list(std::span<ibv_device* const> devices, std::unique_ptr<Cards> cards,
                             int& count) {
  auto** const list = static_cast<ibv_device**>(std::calloc(devices.size() + 2, sizeof(void*)));
  if (list == nullptr) return kOutOfMemory;
  std::ranges::copy(devices, list);
  list[devices.size() + 1] = reinterpret_cast<ibv_device*>(cards.release());
  count = static_cast<int>(devices.size());
  return list;
}

// Once, since some programs list the devices over and over.
void explain(const DeviceChoice& choice) {
  static std::atomic_flag explained;
  if (choice.complaint.empty() || explained.test_and_set()) return;
  log(choice.chosen.empty() ? LogLevel::kError : LogLevel::kWarn, "%s", choice.complaint.c_str());
  if (!may_list(DeviceKind::kSystem)) {
    log(LogLevel::kWarn, "this program was built with ANYVERBS_DIRECT, and sees that device alone");
  }
}

// A card's packets never pass through this library.
void explain_untapped(const DeviceName& device) {
  static std::atomic_flag explained;
  if (device.kind == DeviceKind::kSoft || !settings().taps_packets() || explained.test_and_set()) {
    return;
  }
  log(LogLevel::kWarn,
      "%s is not a soft device, so it gets no faults and is not captured; ANYVERBS_DEVICES=soft "
      "hides it",
      std::string{device.name}.c_str());
}

Result<ibv_device**> list_chosen(int& count) {
  auto cards = std::make_unique<Cards>();
  std::vector<ibv_device*> found{cards->devices().begin(), cards->devices().end()};
  if (listing_for_system) return to_list(found, std::move(cards), count);
  if (!may_list(DeviceKind::kSystem)) found.clear();

  std::vector<DeviceName> names;
  names.reserve(found.size());
  for (const ibv_device* card : found) names.push_back({card->name, DeviceKind::kSystem});
  Error failure;
  for (const Source& source : kSources) {
    if (rules_out(settings().devices, source.kind) || !may_list(source.kind)) continue;
    const Result<std::vector<Device*>> devices = source.devices();
    if (!devices) {
      failure = devices.error();
      report_failure(source.activity, failure);
    }
    for (Device* device : *devices) {
      found.push_back(device->verbs());
      names.push_back({device->verbs()->name, source.kind});
    }
  }
  if (found.empty() && failure.code != Errc::kNone) return failure;

  const DeviceChoice choice = choose_devices(settings().devices, names);
  explain(choice);
  for (const std::size_t at : choice.chosen) {
    note_listed(names[at].kind);
    explain_untapped(names[at]);
  }
  std::vector<ibv_device*> chosen(choice.chosen.size());
  std::ranges::transform(choice.chosen, chosen.begin(), [&](std::size_t at) { return found[at]; });
  return to_list(chosen, std::move(cards), count);
}

Result<ibv_device**> list_soft(int& count) {
  const Result<std::vector<Device*>> devices = soft::devices();
  if (!devices) return devices.error();
  std::vector<ibv_device*> found(devices->size());
  std::ranges::transform(*devices, found.begin(), &Device::verbs);
  return to_list(found, nullptr, count);
}

ibv_device** list(const char* call, Result<ibv_device**> (*make)(int&), int* num_devices) {
  int unwanted = 0;
  int& count = num_devices != nullptr ? *num_devices : unwanted;
  count = 0;  // Some programs look at nothing else.
  if (system_is_listing) {
    set_errno(EDEADLK);
    return nullptr;
  }
  if (!settings().error.empty()) {
    log(LogLevel::kError, "%s", settings().error.c_str());
    set_errno(EINVAL);
    return nullptr;
  }
  return Call{call}.or_null([&] { return make(count); });
}

}  // namespace

Cards::Cards() {
  const int saved_errno = errno;
  system_is_listing = true;
  list_ = ANYVERBS_SYSTEM(ibv_get_device_list)(&count_);
  system_is_listing = false;
  if (list_ == nullptr) count_ = 0;
  errno = saved_errno;
}

Cards::~Cards() {
  if (list_ != nullptr) ANYVERBS_SYSTEM(ibv_free_device_list)(list_);
}

void list_for_system(bool on) noexcept { listing_for_system = on; }

}  // namespace anyverbs::verbs

using namespace anyverbs::verbs;

ibv_device** ibv_get_device_list(int* num_devices) {
  return list(__func__, list_chosen, num_devices);
}

ibv_device** anyverbs_get_soft_device_list(int* num_devices) {
  return list(__func__, list_soft, num_devices);
}

void ibv_free_device_list(ibv_device** list) {
  if (list == nullptr) return;
  ibv_device** end = list;
  while (*end != nullptr) ++end;
  delete reinterpret_cast<Cards*>(end[1]);
  std::free(static_cast<void*>(list));
}
