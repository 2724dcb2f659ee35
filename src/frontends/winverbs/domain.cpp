#include "domain.h"

#include "queue_pair.h"
#include "shared_queue.h"

namespace anyverbs::winverbs {
namespace {

constexpr DWORD kRemoteWriteAlone = WV_ACCESS_REMOTE_WRITE & ~WV_ACCESS_LOCAL_WRITE;
constexpr DWORD kKnownAccess = WV_ACCESS_REMOTE_READ | WV_ACCESS_REMOTE_WRITE |
                               WV_ACCESS_REMOTE_ATOMIC | WV_ACCESS_MW_BIND | WV_ACCESS_NON_CACHABLE;

unsigned region_access_of(DWORD access) {
  const bool is_written = (access & (WV_ACCESS_REMOTE_WRITE | WV_ACCESS_REMOTE_ATOMIC)) != 0;
  return remote_access_of(access) | (is_written ? IBV_ACCESS_LOCAL_WRITE : 0) |
         ((access & WV_ACCESS_MW_BIND) != 0 ? IBV_ACCESS_MW_BIND : 0);
}

class AddressHandle final : public frontend::ComObject<IWVAddressHandle, IID_IWVAddressHandle> {
 public:
  HRESULT open(Domain& domain, const WV_ADDRESS_VECTOR& vector, ULONG_PTR& key) {
    if (vector.PortNumber != frontend::kPort) {
      return refuse(WV_INVALID_PARAMETER, "the only port is number 1");
    }
    std::optional<ibv_ah_attr> way = domain.device().route(destination_of(vector));
    if (!way) return no_route();
    auto route = std::make_shared<Route>();
    route->domain = hold(domain);
    route->verbs.reset(ibv_create_ah(&domain.verbs(), &*way));
    if (!route->verbs) return status_of(errno);
    route_ = &frontend::Resource::publish(std::move(route));
    key = reinterpret_cast<ULONG_PTR>(route_->handle());
    return WV_SUCCESS;
  }

 private:
  void close() override {
    if (route_ != nullptr) route_->destroy();
  }

  Route* route_ = nullptr;
};

}  // namespace

unsigned remote_access_of(DWORD access) {
  return ((access & WV_ACCESS_REMOTE_READ) != 0 ? IBV_ACCESS_REMOTE_READ : 0) |
         ((access & kRemoteWriteAlone) != 0 ? IBV_ACCESS_REMOTE_WRITE : 0) |
         ((access & WV_ACCESS_REMOTE_ATOMIC) != 0 ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

HRESULT Domain::open() {
  domain_.reset(ibv_alloc_pd(&device_->context()));
  return domain_ ? WV_SUCCESS : status_of(errno);
}

ibv_mr* Domain::region(UINT32 lkey) const {
  const auto found = regions_.find(lkey);
  return found != regions_.end() ? found->second.get() : nullptr;
}

HRESULT Domain::CreateSharedReceiveQueue(SIZE_T depth, SIZE_T most_segments, SIZE_T limit,
                                         IWVSharedReceiveQueue** queue) {
  return create<SharedQueue>(
      queue, [&](SharedQueue& made) { return made.open(depth, most_segments, limit); }, *this);
}

HRESULT Domain::CreateConnectQueuePair(WV_QP_CREATE* shape, IWVConnectQueuePair** pair) {
  return create<ConnectQueuePair>(
      pair, [&](Pair& made) { return made.open(shape, false); }, *this);
}

HRESULT Domain::CreateDatagramQueuePair(WV_QP_CREATE* shape, IWVDatagramQueuePair** pair) {
  return create<DatagramQueuePair>(
      pair, [&](Pair& made) { return made.open(shape, true); }, *this);
}

HRESULT Domain::RegisterMemory(const VOID* buffer, SIZE_T bytes, DWORD access,
                               OVERLAPPED* overlapped, WV_MEMORY_KEYS* keys) {
  return controlled_request(overlapped, [&](OVERLAPPED&) {
    if (keys == nullptr) return null_argument();
    if ((access & ~kKnownAccess) != 0) {
      return refuse(WV_INVALID_PARAMETER_3, "an access flag is unknown");
    }
    Owned<ibv_mr> made{
        ibv_reg_mr(domain_.get(), const_cast<void*>(buffer), bytes, region_access_of(access))};
    if (!made) return status_of(errno);
    *keys = {made->lkey, turn(made->rkey)};
    regions_.emplace(keys->Lkey, std::move(made));
    return WV_SUCCESS;
  });
}

HRESULT Domain::DeregisterMemory(UINT32 lkey, OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED&) {
    const auto found = regions_.find(lkey);
    if (found == regions_.end()) return no_such_region();
    if (const int error = ibv_dereg_mr(found->second.get())) return status_of(error);
    std::ignore = found->second.release();
    regions_.erase(found);
    return WV_SUCCESS;
  });
}

HRESULT Domain::AllocateMemoryWindow(IWVMemoryWindow** window) {
  return create<Window>(window, [this](Window& made) {
    made.domain = hold(*this);
    made.verbs.reset(ibv_alloc_mw(domain_.get(), IBV_MW_TYPE_1));
    return made.verbs ? WV_SUCCESS : status_of(errno);
  });
}

HRESULT Domain::CreateAddressHandle(WV_ADDRESS_VECTOR* vector, IWVAddressHandle** handle,
                                    ULONG_PTR* address_key) {
  return create<AddressHandle>(handle, [&](AddressHandle& made) {
    if (vector == nullptr || address_key == nullptr) return null_argument();
    return made.open(*this, *vector, *address_key);
  });
}

}  // namespace anyverbs::winverbs
