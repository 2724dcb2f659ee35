// A device: one adapter object, which all of the process's contexts and listeners share.
#pragma once

#include <memory>
#include <string_view>

#include "base/list.h"
#include "devices/device.h"
#include "netdirect/description.h"
#include "netdirect/keys.h"
#include "netdirect/region.h"
#include "netdirect/switchboard.h"
#include "netdirect/worker.h"
#include "private/table.h"

namespace anyverbs::netdirect {

class NdContext;
class Qp;

// An rdma_cm id that is bound to the adapter.
struct Watcher {
  void report_removal() const {
    handler.on_event(handler.user, {.kind = table::Event::Kind::kDeviceRemoved});
  }

  table::Handler handler;
  Hook<Watcher> enlisted{this};
};

class Adapter final : public Device {
 public:
  Adapter(std::string_view name, Ref<IND2Adapter> object, const ND2_ADAPTER_INFO& info)
      : Device{name}, object_{std::move(object)}, description_{info} {}

  static Adapter& of(ibv_context* context) {
    return *static_cast<Adapter*>(Device::from(context->device));
  }

  // These need no lock.
  std::array<std::uint8_t, 8> guid() const override { return description_.guid(); }
  Result<Context*> open() override;
  Description& description() { return description_; }
  const ND2_ADAPTER_INFO& info() const { return description_.info(); }
  IND2Adapter& object() const { return *object_.Get(); }

  // What follows needs this to have succeeded once.
  Status start();

  // For objects whose calls go through the worker.
  HANDLE file() const { return file_.get(); }
  Status open(Region& region, std::span<std::byte> memory, ULONG flags) const {
    return region.open(object(), waiting_file_.get(), memory, flags);
  }
  Keys& keys() const { return *keys_; }
  Keys::Domain new_domain() {
    last_domain_ += Keys::kDomainStep;
    return last_domain_ != 0 ? last_domain_ : last_domain_ = Keys::kDomainStep;
  }
  Switchboard& switchboard() const { return *switchboard_; }

  // A byte of ours that holds nothing, in a region of its own.
  const Region& decoy() const { return decoy_; }
  const std::byte* decoy_byte() const { return &decoy_byte_; }
  // As long as `segments`, and outside its region: the provider fails the request in its turn.
  ibv_sge refused_segment(std::span<const ibv_sge> segments) const;

  // Calls Qp::advance every millisecond, and from advance_watched(), for as long as it asks.
  void watch(Hook<Qp>& qp);
  void advance_watched();

  void enlist(Hook<NdContext>& context) { contexts_.push(context); }
  void enlist(Watcher& watcher);
  // Tells every context and watcher, once, if `status` says that the adapter is gone.
  void notice(HRESULT status);

 private:
  Ref<IND2Adapter> object_;
  Description description_;
  os::KernelObject file_;
  os::KernelObject waiting_file_;
  std::unique_ptr<Keys> keys_;
  Keys::Domain last_domain_ = 0;
  std::unique_ptr<Switchboard> switchboard_;
  std::byte decoy_byte_{};
  Region decoy_;
  List<Qp> watched_;
  bool timer_is_set_ = false;
  List<NdContext> contexts_;
  List<Watcher> watchers_;
  Scope scope_;
};

std::uint64_t length_of(std::span<const ibv_sge> segments);

}  // namespace anyverbs::netdirect
