// The provider, and what the DLL exports.
#include <vector>

#include "connect_endpoint.h"
#include "datagram_endpoint.h"
#include "device.h"

namespace anyverbs::winverbs {
namespace {

HRESULT no_such_device() { return refuse(WV_NOT_FOUND, "no device has this GUID"); }

class Provider final : public frontend::ComObject<IWVProvider, IID_IWVProvider> {
 public:
  HRESULT open() {
    const auto pipe = std::make_shared<Pipe>();
    frontend::OverlappedFiles files;
    pipe->handle = files.create();
    if (pipe->handle) pipe->file = files.find(pipe->handle.get());
    if (!pipe->file) return refuse(WV_INSUFFICIENT_RESOURCES, "no overlapped file can be made");
    pipe->file->always_pend();
    handle_ = pipe->handle.get();
    file_ = {pipe, pipe->file.get()};
    return WV_SUCCESS;
  }

  HANDLE GetFileHandle() override { return handle_; }

  HRESULT QueryDeviceList(NET64* guids, SIZE_T* bytes) override {
    if (bytes == nullptr || (guids == nullptr && *bytes != 0)) return null_argument();
    return controlled([&] {
      const std::vector<frontend::Device::Entry> devices = frontend::Device::list();
      const std::size_t fitting = std::min(devices.size(), *bytes / sizeof(NET64));
      for (std::size_t at = 0; at < fitting; ++at) guids[at] = devices[at].guid;
      *bytes = devices.size() * sizeof(NET64);
      return WV_SUCCESS;
    });
  }

  HRESULT QueryDevice(NET64 guid, WV_DEVICE_ATTRIBUTES* attributes) override {
    if (attributes == nullptr) return null_argument();
    return controlled([&] {
      const std::shared_ptr<frontend::Device> device = frontend::Device::open(guid);
      if (!device) return no_such_device();
      *attributes = attributes_of(*device);
      return WV_SUCCESS;
    });
  }

  HRESULT TranslateAddress(const SOCKADDR* address, WV_DEVICE_ADDRESS* place) override {
    if (place == nullptr) return null_argument();
    return controlled([&] {
      const std::optional<Address> local = address_at(address);
      if (!local) return bad_address();
      const std::shared_ptr<frontend::Device> device = frontend::Device::open(*local);
      if (!device) return refuse(WV_INVALID_ADDRESS, "no device has this address");
      *place = place_on(device->guid());
      return WV_SUCCESS;
    });
  }

  HRESULT OpenDevice(NET64 guid, IWVDevice** device) override {
    const auto open_device = [&](Device& made) {
      std::shared_ptr<frontend::Device> found = frontend::Device::open(guid);
      return found ? made.open(std::move(found)) : no_such_device();
    };
    return create<Device>(device, open_device, file_);
  }

  HRESULT CreateConnectEndpoint(IWVConnectEndpoint** endpoint) override {
    return create<ConnectEndpoint>(
        endpoint, [](auto&) { return WV_SUCCESS; }, file_);
  }

  HRESULT CreateDatagramEndpoint(IWVDatagramEndpoint** endpoint) override {
    return create<DatagramEndpoint>(
        endpoint, [](auto&) { return WV_SUCCESS; }, file_);
  }

 private:
  struct Pipe {
    frontend::Handle handle;
    File file;
  };

  HANDLE handle_ = nullptr;
  File file_;
};

// Programs count on a provider to have started Winsock for them.
void start_winsock() {
  [[maybe_unused]] static const int once = [] {
    WSADATA unused;
    return WSAStartup(MAKEWORD(2, 2), &unused);
  }();
}

}  // namespace
}  // namespace anyverbs::winverbs

HRESULT WvGetObject(REFIID iid, void** object) {
  using namespace anyverbs::winverbs;
  if (object == nullptr) return null_argument();
  *object = nullptr;
  if (!Provider::has(iid)) return refuse(E_NOINTERFACE, "WvGetObject makes only providers");
  start_winsock();
  return create<Provider>(reinterpret_cast<IWVProvider**>(object),
                          [](Provider& made) { return made.open(); });
}

extern "C" WV_EXPORT HRESULT WINAPI DllCanUnloadNow() {
  const anyverbs::frontend::Control control;
  return anyverbs::frontend::Object::any_exists() ? S_FALSE : S_OK;
}
