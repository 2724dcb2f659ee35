// What the objects of one adapter share: a soft device, a protection domain, and the channels.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "common/addresses.h"
#include "common/channels.h"
#include "common/object.h"
#include "common/overlapped.h"
#include "status.h"

namespace anyverbs::nd {

using frontend::Address;
using frontend::ComObject;
using frontend::EventTarget;
using frontend::Owned;
using frontend::Reference;

class Window;

class Device {
 public:
  // Verbs has no way to ask for this limit.
  static constexpr ULONG kMaxInlineBytes = 1024;
  static constexpr ULONG kMaxSges = 32;

  static UINT64 id_of(ibv_context& context) { return ibv_get_device_guid(context.device); }
  HRESULT open(UINT64 id);

  ibv_context& context() const { return *context_; }
  ibv_pd& domain() const { return *domain_; }
  const ND2_ADAPTER_INFO& limits() const { return limits_; }
  frontend::OverlappedFiles& files() { return files_; }

  // Those of this device's addresses that `wanted` stands for, with its port.
  std::vector<Address> addresses_for(const Address& wanted) const;

  ibv_comp_channel* channel() { return events_.channel(*context_); }
  HRESULT create_id(EventTarget& target, Owned<rdma_cm_id>& id);
  // `local` is one of addresses_for().
  HRESULT create_bound_id(EventTarget& target, Address local, Owned<rdma_cm_id>& id);

  // The windows that peers can reach, by key.
  struct BoundWindows {
    frontend::Mutex mutex;
    std::unordered_map<std::uint32_t, Window*> by_key;
  };
  BoundWindows& bound_windows() { return bound_windows_; }

 private:
  Owned<ibv_context> context_;
  Owned<ibv_pd> domain_;
  ND2_ADAPTER_INFO limits_{};
  frontend::OverlappedFiles files_;
  BoundWindows bound_windows_;
  frontend::DeviceEvents events_;
  frontend::CmEvents cm_events_;
};

// An object of an adapter whose calls may pend.
template <class Interface, const IID& kIid>
class OverlappedObject : public ComObject<Interface, kIid, IID_IND2Overlapped> {
 public:
  OverlappedObject(std::shared_ptr<Device> device, std::shared_ptr<frontend::OverlappedFile> file)
      : device_{std::move(device)}, file_{std::move(file)} {}

  Device& device() const { return *device_; }
  frontend::OverlappedFile& file() const { return *file_; }

  HRESULT CancelOverlappedRequests() final {
    const frontend::Control control;
    cancel();
    return ND_SUCCESS;
  }
  HRESULT GetOverlappedResult(OVERLAPPED* overlapped, BOOL wait) final {
    return overlapped != nullptr ? file_->result(*overlapped, wait) : no_overlapped();
  }

 protected:
  static HRESULT no_overlapped() { return refuse(ND_INVALID_PARAMETER, "the OVERLAPPED is null"); }
  // Ends every pending request.
  virtual void cancel() = 0;
  void close() override { cancel(); }

 private:
  std::shared_ptr<Device> device_;
  std::shared_ptr<frontend::OverlappedFile> file_;
};

// Null unless `unknown` is a Kind of that adapter's.
template <class Kind>
Kind* object_of(const Device& device, IUnknown* unknown) {
  Kind* const object = frontend::ours<Kind>(unknown);
  return object != nullptr && &object->device() == &device ? object : nullptr;
}

}  // namespace anyverbs::nd
