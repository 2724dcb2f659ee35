// Link on NetworkDirect v2, with our provider.
#include "link.h"

#include <ndspi.h>

#include <sstream>
#include <stdexcept>
#include <vector>

namespace interfaces {
namespace {

constexpr ULONG kNdReads = 4;

[[noreturn]] void throw_nd_failure(HRESULT status, const char* call) {
  std::ostringstream text;
  text << call << ": 0x" << std::hex << status;
  throw std::runtime_error{text.str()};
}

void check_nd(HRESULT status, const char* call) {
  if (status != ND_SUCCESS) throw_nd_failure(status, call);
}

struct ReleaseNd {
  void operator()(IUnknown* object) const { object->Release(); }
};
template <class Object>
using Nd = std::unique_ptr<Object, ReleaseNd>;
using OwnedHandle = std::unique_ptr<void, decltype(&CloseHandle)>;

template <class Object>
Nd<Object> make_nd(const char* call, auto create) {
  void* made = nullptr;
  check_nd(create(&made), call);
  return Nd<Object>{static_cast<Object*>(made)};
}

Nd<IND2Adapter> open_nd_adapter(const sockaddr_in& local) {
  using Get = HRESULT(REFCLSID, REFIID, void**);
  const FARPROC found = GetProcAddress(LoadLibraryA("anyverbs-nd.dll"), "DllGetClassObject");
  if (found == nullptr) throw std::runtime_error{"anyverbs-nd.dll cannot be loaded"};
  auto* const get = reinterpret_cast<Get*>(reinterpret_cast<void (*)()>(found));
  const auto provider = make_nd<IND2Provider>(
      "DllGetClassObject", [&](void** made) { return get({}, IID_IND2Provider, made); });
  UINT64 id = 0;
  check_nd(provider->ResolveAddress(reinterpret_cast<const sockaddr*>(&local), sizeof local, &id),
           "ResolveAddress");
  return make_nd<IND2Adapter>(
      "OpenAdapter", [&](void** made) { return provider->OpenAdapter(IID_IND2Adapter, id, made); });
}

class NdLink final : public Link {
 public:
  explicit NdLink(in_addr local) : local_{AF_INET, 0, local}, adapter_{open_nd_adapter(local_)} {
    HANDLE file = nullptr;
    check_nd(adapter_->CreateOverlappedFile(&file), "CreateOverlappedFile");
    file_.reset(file);
    queue_ = make_nd<IND2CompletionQueue>("CreateCompletionQueue", [&](void** made) {
      return adapter_->CreateCompletionQueue(IID_IND2CompletionQueue, file, 2 * kDepth, 0, 0, made);
    });
    region_ = make_nd<IND2MemoryRegion>("CreateMemoryRegion", [&](void** made) {
      return adapter_->CreateMemoryRegion(IID_IND2MemoryRegion, file, made);
    });
    pair_ = make_nd<IND2QueuePair>("CreateQueuePair", [&](void** made) {
      return adapter_->CreateQueuePair(IID_IND2QueuePair, queue_.get(), queue_.get(), nullptr,
                                       kDepth, kDepth, 1, 1, 0, made);
    });
    connector_ = make_nd<IND2Connector>("CreateConnector", [&](void** made) {
      return adapter_->CreateConnector(IID_IND2Connector, file, made);
    });
    constexpr ULONG kEverything =
        ND_MR_FLAG_ALLOW_REMOTE_READ | ND_MR_FLAG_ALLOW_REMOTE_WRITE | ND_MR_FLAG_RDMA_READ_SINK;
    finish(*region_, region_->Register(memory_.data(), memory_.size(), kEverything, &request_),
           "Register");
    local_token_ = region_->GetLocalToken();
  }

  void listen(std::uint16_t port) override {
    listener_ = make_nd<IND2Listener>("CreateListener", [&](void** made) {
      return adapter_->CreateListener(IID_IND2Listener, file_.get(), made);
    });
    const sockaddr_in address{AF_INET, htons(port), local_.sin_addr};
    check_nd(listener_->Bind(reinterpret_cast<const sockaddr*>(&address), sizeof address), "Bind");
    check_nd(listener_->Listen(1), "Listen");
  }
  void accept() override {
    finish(*listener_, listener_->GetConnectionRequest(connector_.get(), &request_),
           "GetConnectionRequest");
    finish(*connector_, connector_->Accept(pair_.get(), kNdReads, kNdReads, nullptr, 0, &request_),
           "Accept");
  }
  void connect(const sockaddr_in& server) override {
    finish(*connector_,
           connector_->Connect(pair_.get(), reinterpret_cast<const sockaddr*>(&server),
                               sizeof server, kNdReads, kNdReads, nullptr, 0, &request_),
           "Connect");
    finish(*connector_, connector_->CompleteConnect(&request_), "CompleteConnect");
  }
  void disconnect() override {
    finish(*connector_, connector_->Disconnect(&request_), "Disconnect");
  }
  void await_disconnection() override {
    finish(*connector_, connector_->NotifyDisconnect(&request_), "NotifyDisconnect");
    disconnect();
  }

  std::span<std::byte> memory() override { return memory_; }
  // A remote token is in network byte order.
  Remote expose(std::size_t offset) override {
    return {reinterpret_cast<std::uintptr_t>(&memory_[offset]), ntohl(region_->GetRemoteToken())};
  }

  void receive(std::uint64_t id, Local into) override {
    const ND2_SGE sink = segment(into);
    check_nd(pair_->Receive(reinterpret_cast<void*>(id), &sink, 1), "Receive");
  }
  void send(std::uint64_t id, Local from) override {
    const ND2_SGE source = segment(from);
    check_nd(pair_->Send(reinterpret_cast<void*>(id), &source, 1, 0), "Send");
  }
  void write(std::uint64_t id, Local from, Remote to) override {
    const ND2_SGE source = segment(from);
    check_nd(pair_->Write(reinterpret_cast<void*>(id), &source, 1, to.address,
                          __builtin_bswap32(to.rkey), 0),
             "Write");
  }
  void read(std::uint64_t id, Local into, Remote from) override {
    const ND2_SGE sink = segment(into);
    check_nd(pair_->Read(reinterpret_cast<void*>(id), &sink, 1, from.address,
                         __builtin_bswap32(from.rkey), 0),
             "Read");
  }
  std::optional<Completion> poll() override {
    ND2_RESULT result;
    if (queue_->GetResults(&result, 1) == 0) return {};
    return Completion{reinterpret_cast<std::uintptr_t>(result.RequestContext),
                      result.Status == ND_SUCCESS, result.BytesTransferred};
  }

 private:
  void finish(IND2Overlapped& object, HRESULT status, const char* call) {
    check_nd(status == ND_PENDING ? object.GetOverlappedResult(&request_, TRUE) : status, call);
  }
  ND2_SGE segment(Local part) { return {&memory_[part.offset], part.bytes, local_token_}; }

  sockaddr_in local_;
  std::vector<std::byte> memory_ = std::vector<std::byte>(kMemoryBytes);
  OwnedHandle event_{CreateEventW(nullptr, FALSE, FALSE, nullptr), CloseHandle};
  OVERLAPPED request_{.hEvent = event_.get()};
  Nd<IND2Adapter> adapter_;
  OwnedHandle file_{nullptr, CloseHandle};
  Nd<IND2CompletionQueue> queue_;
  Nd<IND2MemoryRegion> region_;
  Nd<IND2QueuePair> pair_;
  Nd<IND2Connector> connector_;
  Nd<IND2Listener> listener_;
  UINT32 local_token_ = 0;
};

}  // namespace

std::unique_ptr<Link> nd_link(in_addr local) { return std::make_unique<NdLink>(local); }

}  // namespace interfaces
