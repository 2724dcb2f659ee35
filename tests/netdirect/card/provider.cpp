// A provider for tests, which is as awkward as cards' providers may be. It wraps our own.
//
//   - Calls pend or finish at once, by turns (calls.h).
//   - A send that finds no receive is not tried again.
//   - A reply carries 148 bytes, and what is read back is padded to that.
//   - It has no SRQ, does not resize a completion queue, and is had only through a class factory.
//   - Some failures have codes that no document lists, and only a receive has a byte count.
//   - A queue pair that was flushed refuses sends.
#include <infiniband/verbs.h>
#include <networkdirect/anyverbs_provider.h>
#include <networkdirect/ndspi.h>
#include <wrl/client.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "../imports.h"
#include "calls.h"

namespace anyverbs::test::card {
namespace {

using Microsoft::WRL::ComPtr;

constexpr ULONG kRequestBytes = 56;
constexpr ULONG kReplyBytes = 148;
constexpr auto kUnexpectedNetworkError = static_cast<HRESULT>(0xC000'00C4);
constexpr auto kRemoteDisconnect = static_cast<HRESULT>(0xC000'013C);

template <class Interface>
struct Wrapper : Interface {
  virtual ~Wrapper() = default;

  // Clients hold each object by its one interface.
  HRESULT QueryInterface(REFIID, void**) override { return E_NOINTERFACE; }
  ULONG AddRef() override { return ++references; }
  ULONG Release() override {
    const ULONG left = --references;
    if (left == 0) delete this;
    return left;
  }

  ComPtr<Interface> inner;
  HANDLE file = nullptr;
  std::atomic<ULONG> references = 1;
};

template <class Interface>
struct Overlapped : Wrapper<Interface> {
  HRESULT CancelOverlappedRequests() override { return this->inner->CancelOverlappedRequests(); }
  HRESULT GetOverlappedResult(OVERLAPPED* overlapped, BOOL wait) override {
    return result_of(overlapped, wait != FALSE);
  }

  // Each call has a lambda of its own, and so a turn of its own.
  HRESULT call(OVERLAPPED* overlapped, bool is_quick, auto inner_call) {
    static Turn turn{.is_quick = is_quick};
    return run(this->file, overlapped, turn, inner_call);
  }
};

template <class Object>
auto* unwrap(IUnknown* object) {
  return static_cast<Object*>(object)->inner.Get();
}

template <class Object>
HRESULT wrap(void** made, HANDLE file, auto create) {
  auto* const object = new Object;
  object->file = file;
  const HRESULT status = create(reinterpret_cast<void**>(object->inner.GetAddressOf()));
  *made = status == ND_SUCCESS ? object : nullptr;
  if (status != ND_SUCCESS) delete object;
  return status;
}

struct CompletionQueue : Overlapped<IND2CompletionQueue> {
  HRESULT GetNotifyAffinity(USHORT*, KAFFINITY*) override { return ND_NOT_SUPPORTED; }
  HRESULT Resize(ULONG) override { return ND_NOT_SUPPORTED; }
  HRESULT Notify(ULONG type, OVERLAPPED* overlapped) override {
    return call(overlapped, false, [&](OVERLAPPED* own) { return inner->Notify(type, own); });
  }
  ULONG GetResults(ND2_RESULT results[], ULONG room) override {
    const ULONG count = inner->GetResults(results, room);
    for (ND2_RESULT& result : std::span{results, count}) {
      if (result.RequestType != Nd2RequestTypeReceive) result.BytesTransferred = 0xDEAD'BEEF;
      if (result.Status == ND_REMOTE_ERROR) result.Status = kUnexpectedNetworkError;
    }
    return count;
  }
};

struct Region : Overlapped<IND2MemoryRegion> {
  HRESULT Register(const void* buffer, SIZE_T bytes, ULONG flags, OVERLAPPED* overlapped) override {
    return call(overlapped, true, [&](OVERLAPPED* own) {
      return wait_for(own, [&] { return inner->Register(buffer, bytes, flags, own); });
    });
  }
  HRESULT Deregister(OVERLAPPED* overlapped) override {
    return call(overlapped, true, [&](OVERLAPPED* own) {
      return wait_for(own, [&] { return inner->Deregister(own); });
    });
  }
  UINT32 GetLocalToken() override { return inner->GetLocalToken(); }
  UINT32 GetRemoteToken() override { return inner->GetRemoteToken(); }

  // The event's lowest bit asks for no packet.
  HRESULT wait_for(OVERLAPPED* own, auto begin) {
    HANDLE event = CreateEventW(nullptr, TRUE, FALSE, nullptr);
    own->hEvent = reinterpret_cast<HANDLE>(reinterpret_cast<ULONG_PTR>(event) | 1);
    HRESULT status = begin();
    if (status == ND_PENDING) status = inner->GetOverlappedResult(own, TRUE);
    CloseHandle(event);
    return status;
  }
};

struct QueuePair : Wrapper<IND2QueuePair> {
  HRESULT Flush() override {
    flushed = true;
    return inner->Flush();
  }
  HRESULT Send(void* context, const ND2_SGE sges[], ULONG count, ULONG flags) override {
    return flushed ? ND_CONNECTION_INVALID : inner->Send(context, sges, count, flags);
  }
  HRESULT Receive(void* context, const ND2_SGE sges[], ULONG count) override {
    return inner->Receive(context, sges, count);
  }
  HRESULT Bind(void* context, IUnknown* region, IUnknown* window, const void* buffer, SIZE_T bytes,
               ULONG flags) override {
    return inner->Bind(context, unwrap<Region>(region), window, buffer, bytes, flags);
  }
  HRESULT Invalidate(void* context, IUnknown* window, ULONG flags) override {
    return inner->Invalidate(context, window, flags);
  }
  HRESULT Read(void* context, const ND2_SGE sges[], ULONG count, UINT64 address, UINT32 token,
               ULONG flags) override {
    return flushed ? ND_CONNECTION_INVALID
                   : inner->Read(context, sges, count, address, token, flags);
  }
  HRESULT Write(void* context, const ND2_SGE sges[], ULONG count, UINT64 address, UINT32 token,
                ULONG flags) override {
    return flushed ? ND_CONNECTION_INVALID
                   : inner->Write(context, sges, count, address, token, flags);
  }

  std::atomic<bool> flushed = false;
};

struct Connector : Overlapped<IND2Connector> {
  HRESULT Bind(const sockaddr* address, ULONG size) override { return inner->Bind(address, size); }
  HRESULT Connect(IUnknown* pair, const sockaddr* address, ULONG size, ULONG inbound,
                  ULONG outbound, const void* data, ULONG bytes, OVERLAPPED* overlapped) override {
    if (bytes > kRequestBytes) return ND_INVALID_BUFFER_SIZE;
    heard = kReplyBytes;
    return call(overlapped, true, [&](OVERLAPPED* own) {
      return inner->Connect(unwrap<QueuePair>(pair), address, size, inbound, outbound, data, bytes,
                            own);
    });
  }
  HRESULT CompleteConnect(OVERLAPPED* overlapped) override {
    return call(overlapped, true, [&](OVERLAPPED* own) { return inner->CompleteConnect(own); });
  }
  HRESULT Accept(IUnknown* pair, ULONG inbound, ULONG outbound, const void* data, ULONG bytes,
                 OVERLAPPED* overlapped) override {
    if (bytes > kReplyBytes) return ND_INVALID_BUFFER_SIZE;
    return call(overlapped, true, [&](OVERLAPPED* own) {
      return inner->Accept(unwrap<QueuePair>(pair), inbound, outbound, data, bytes, own);
    });
  }
  HRESULT Reject(const void* data, ULONG bytes) override {
    return bytes > kReplyBytes ? ND_INVALID_BUFFER_SIZE : inner->Reject(data, bytes);
  }
  HRESULT GetReadLimits(ULONG* inbound, ULONG* outbound) override {
    return inner->GetReadLimits(inbound, outbound);
  }
  HRESULT GetPrivateData(void* data, ULONG* bytes) override {
    char all[256] = {};
    ULONG length = sizeof all;
    if (const HRESULT status = inner->GetPrivateData(all, &length); status != ND_SUCCESS)
      return status;
    std::copy_n(all, std::min(*bytes, heard), static_cast<char*>(data));
    return std::exchange(*bytes, heard) < heard ? ND_BUFFER_OVERFLOW : ND_SUCCESS;
  }
  HRESULT GetLocalAddress(sockaddr* address, ULONG* size) override {
    return inner->GetLocalAddress(address, size);
  }
  HRESULT GetPeerAddress(sockaddr* address, ULONG* size) override {
    return inner->GetPeerAddress(address, size);
  }
  HRESULT NotifyDisconnect(OVERLAPPED* overlapped) override {
    notice = overlapped;
    return call(overlapped, false, [&](OVERLAPPED* own) { return inner->NotifyDisconnect(own); });
  }
  HRESULT Disconnect(OVERLAPPED* overlapped) override {
    return call(overlapped, true, [&](OVERLAPPED* own) { return inner->Disconnect(own); });
  }
  HRESULT GetOverlappedResult(OVERLAPPED* overlapped, BOOL wait) override {
    const HRESULT status = Overlapped::GetOverlappedResult(overlapped, wait);
    if (overlapped != notice || status == ND_PENDING) return status;
    notice = nullptr;
    return status == ND_SUCCESS ? kRemoteDisconnect : status;
  }

  ULONG heard = kRequestBytes;
  OVERLAPPED* notice = nullptr;
};

struct Listener : Overlapped<IND2Listener> {
  HRESULT Bind(const sockaddr* address, ULONG size) override { return inner->Bind(address, size); }
  HRESULT Listen(ULONG backlog) override { return inner->Listen(backlog); }
  HRESULT GetLocalAddress(sockaddr* address, ULONG* size) override {
    return inner->GetLocalAddress(address, size);
  }
  HRESULT GetConnectionRequest(IUnknown* connector, OVERLAPPED* overlapped) override {
    return call(overlapped, false, [&](OVERLAPPED* own) {
      return inner->GetConnectionRequest(unwrap<Connector>(connector), own);
    });
  }
};

struct Adapter : Wrapper<IND2Adapter> {
  HRESULT CreateOverlappedFile(HANDLE* made) override {
    const HRESULT status =
        inner_file == nullptr ? create_inner_file(*inner.Get(), &inner_file) : ND_SUCCESS;
    return status == ND_SUCCESS ? create_file(made) : status;
  }
  HRESULT Query(ND2_ADAPTER_INFO* info, ULONG* bytes) override {
    const HRESULT status = inner->Query(info, bytes);
    if (status != ND_SUCCESS) return status;
    info->MaxSharedReceiveQueueDepth = 0;
    info->MaxCallerData = kRequestBytes;
    info->MaxCalleeData = kReplyBytes;
    info->AdapterFlags &= ~ND_ADAPTER_FLAG_CQ_RESIZE_SUPPORTED;
    return status;
  }
  HRESULT QueryAddressList(SOCKET_ADDRESS_LIST* list, ULONG* bytes) override {
    return inner->QueryAddressList(list, bytes);
  }
  HRESULT CreateCompletionQueue(REFIID id, HANDLE outer, ULONG depth, USHORT group,
                                KAFFINITY affinity, void** made) override {
    return wrap<CompletionQueue>(made, outer, [&](void** own) {
      return inner->CreateCompletionQueue(id, inner_file, depth, group, affinity, own);
    });
  }
  HRESULT CreateMemoryRegion(REFIID id, HANDLE outer, void** made) override {
    return wrap<Region>(made, outer,
                        [&](void** own) { return inner->CreateMemoryRegion(id, inner_file, own); });
  }
  HRESULT CreateMemoryWindow(REFIID id, void** made) override {
    return inner->CreateMemoryWindow(id, made);
  }
  HRESULT CreateSharedReceiveQueue(REFIID, HANDLE, ULONG, ULONG, ULONG, USHORT, KAFFINITY,
                                   void**) override {
    return E_UNEXPECTED;
  }
  HRESULT CreateQueuePair(REFIID id, IUnknown* receives, IUnknown* sends, void* context,
                          ULONG receive_depth, ULONG send_depth, ULONG receive_sges,
                          ULONG send_sges, ULONG inline_bytes, void** made) override {
    return wrap<QueuePair>(made, nullptr, [&](void** own) {
      return inner->CreateQueuePair(id, unwrap<CompletionQueue>(receives),
                                    unwrap<CompletionQueue>(sends), context, receive_depth,
                                    send_depth, receive_sges, send_sges, inline_bytes, own);
    });
  }
  HRESULT CreateQueuePairWithSrq(REFIID, IUnknown*, IUnknown*, IUnknown*, void*, ULONG, ULONG,
                                 ULONG, void**) override {
    return E_UNEXPECTED;
  }
  HRESULT CreateConnector(REFIID id, HANDLE outer, void** made) override {
    return wrap<Connector>(made, outer,
                           [&](void** own) { return inner->CreateConnector(id, inner_file, own); });
  }
  HRESULT CreateListener(REFIID id, HANDLE outer, void** made) override {
    return wrap<Listener>(made, outer,
                          [&](void** own) { return inner->CreateListener(id, inner_file, own); });
  }

  HANDLE inner_file = nullptr;
};

struct Provider : Wrapper<IND2Provider> {
  HRESULT QueryAddressList(SOCKET_ADDRESS_LIST* list, ULONG* bytes) override {
    return inner->QueryAddressList(list, bytes);
  }
  HRESULT ResolveAddress(const sockaddr* address, ULONG size, UINT64* id) override {
    return is_removed() ? ND_INVALID_ADDRESS : inner->ResolveAddress(address, size, id);
  }
  HRESULT OpenAdapter(REFIID id, UINT64 adapter, void** made) override {
    return wrap<Adapter>(made, nullptr,
                         [&](void** own) { return inner->OpenAdapter(id, adapter, own); });
  }
};

int modify_without_rnr_retries(ibv_qp* qp, ibv_qp_attr* attributes, int mask) {
  attributes->rnr_retry = 0;
  return ibv_modify_qp(qp, attributes, mask);
}

struct Factory : Wrapper<IClassFactory> {
  HRESULT LockServer(BOOL) override { return S_OK; }
  HRESULT CreateInstance(IUnknown*, REFIID id, void** made) override {
    const HMODULE ours = LoadLibraryA(ANYVERBS_ND_PROVIDER_DLL);
    static const bool changed =
        ours != nullptr &&
        replace_import(ours, L"libibverbs.dll", "ibv_modify_qp", modify_without_rnr_retries);
    if (!changed) return E_FAIL;
    auto* const get = reinterpret_cast<decltype(&DllGetClassObject)>(
        reinterpret_cast<void (*)()>(GetProcAddress(ours, "DllGetClassObject")));
    return wrap<Provider>(made, nullptr, [&](void** own) { return get(GUID{}, id, own); });
  }
};

}  // namespace
}  // namespace anyverbs::test::card

HRESULT DllGetClassObject(REFCLSID, REFIID id, void** made) {
  if (id != __uuidof(IClassFactory)) return E_NOINTERFACE;
  *made = new anyverbs::test::card::Factory;
  return S_OK;
}

HRESULT DllCanUnloadNow() { return S_FALSE; }

extern "C" void card_remove_adapter() { anyverbs::test::card::remove_adapter(); }
extern "C" void card_restore_adapter() { anyverbs::test::card::restore_adapter(); }
