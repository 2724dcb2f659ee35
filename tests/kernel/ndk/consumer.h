// What a consumer of NDKPI needs, for any adapter whose creations do not pend.
#pragma once

#include <gtest/gtest.h>
#include <ntddk.h>
// After it.
#include <ndkpi.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <random>
#include <span>
#include <thread>

namespace ndk_test {

inline constexpr ULONG kAllRights = NDK_MR_FLAG_ALLOW_REMOTE_READ | NDK_MR_FLAG_ALLOW_REMOTE_WRITE;

template <class Condition>
bool eventually(Condition holds) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds{30};
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::microseconds{100});
  }
  return true;
}

// Long enough for what should not happen.
inline void settle() { std::this_thread::sleep_for(std::chrono::milliseconds{20}); }

// The context of any callback. It counts the calls.
struct Calls {
  static void with_status(void* self, NTSTATUS given) {
    static_cast<Calls*>(self)->status = given;
    plain(self);
  }
  static void with_connector(void* self, NDK_CONNECTOR* given) {
    static_cast<Calls*>(self)->connector = given;
    plain(self);
  }
  static void plain(void* self) { ++static_cast<Calls*>(self)->count; }

  // For the next call. STATUS_TIMEOUT if none comes.
  NTSTATUS wait() {
    if (!eventually([&] { return count > awaited; })) return STATUS_TIMEOUT;
    ++awaited;
    return status;
  }
  NTSTATUS finish(NTSTATUS returned) { return returned == STATUS_PENDING ? wait() : returned; }

  std::atomic<int> count = 0;
  int awaited = 0;
  std::atomic<NTSTATUS> status = STATUS_SUCCESS;
  std::atomic<NDK_CONNECTOR*> connector = nullptr;
};

// Every table but an adapter's begins with its close.
template <class Object>
NTSTATUS start_close(Object* object, Calls& closed) {
  const auto close = *reinterpret_cast<const NDK_FN_CLOSE_OBJECT*>(object->Dispatch);
  return close(&object->Header, Calls::plain, &closed);
}

template <class Object>
void close(Object*& object) {
  Calls closed;
  if (object != nullptr) {
    EXPECT_EQ(closed.finish(start_close(std::exchange(object, nullptr), closed)), STATUS_SUCCESS);
  }
}

struct Address {
  Address() = default;
  Address(std::array<std::uint8_t, 4> host, std::uint16_t port) {
    v4.sin_family = AF_INET;
    v4.sin_port = __builtin_bswap16(port);
    std::memcpy(&v4.sin_addr, host.data(), host.size());
  }
  SOCKADDR* get() { return reinterpret_cast<SOCKADDR*>(&v4); }
  std::uint16_t port() const { return __builtin_bswap16(v4.sin_port); }
  bool operator==(const Address& other) const { return std::memcmp(&v4, &other.v4, bytes) == 0; }

  SOCKADDR_IN v4{};
  ULONG bytes = sizeof v4;
};

// Non-paged memory, and an MDL for it. `mdl` is null if there was no room.
class Buffer {
 public:
  static constexpr ULONG kBytes = 16 * PAGE_SIZE;

  Buffer() {
    if (data_ == nullptr) return;
    std::memset(data_, 0, kBytes);
    mdl = describe(0, kBytes);
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() {
    for (MDL* const each : mdls_) IoFreeMdl(each);
    if (data_ != nullptr) ExFreePoolWithTag(data_, kTag);
  }

  MDL* describe(ULONG offset, ULONG bytes) {
    MDL* const made = IoAllocateMdl(data_ + offset, bytes, FALSE, FALSE, nullptr);
    if (made == nullptr) return nullptr;
    MmBuildMdlForNonPagedPool(made);
    return mdls_.emplace_back(made);
  }
  void scramble(unsigned seed) {
    std::minstd_rand random{seed};
    for (std::uint8_t& each : std::span{data_, kBytes}) each = random() | 1;
  }
  std::uint8_t* at(ULONG offset) const { return data_ + offset; }
  UINT64 address(ULONG offset) const { return reinterpret_cast<UINT64>(at(offset)); }
  std::vector<std::uint8_t> copy(ULONG offset = 0, ULONG bytes = kBytes) const {
    return {at(offset), at(offset + bytes)};
  }
  bool is_blank() const { return copy() == std::vector<std::uint8_t>(kBytes); }

  MDL* mdl = nullptr;

 private:
  static constexpr ULONG kTag = 0x7473'6554;

  std::uint8_t* data_ =
      static_cast<std::uint8_t*>(ExAllocatePoolWithTag(NonPagedPoolNx, kBytes, kTag));
  std::vector<MDL*> mdls_;
};

inline void* tag(std::uintptr_t number) { return reinterpret_cast<void*>(number); }

// One end of a connection. Whatever is left open goes with the adapter, which must close first.
struct Side {
  static constexpr ULONG kDepth = 32;

  NTSTATUS open(NDK_ADAPTER* on) {
    adapter = on;
    if (memory.mdl == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
    NTSTATUS status = adapter->Dispatch->NdkCreatePd(adapter, nullptr, nullptr, &pd);
    if (status == STATUS_SUCCESS) status = make_cq(2 * kDepth);
    if (status == STATUS_SUCCESS) status = make_qp();
    if (status == STATUS_SUCCESS) status = enrol(memory.mdl, Buffer::kBytes, kAllRights, mr);
    return status;
  }
  NTSTATUS make_cq(ULONG depth) {
    return adapter->Dispatch->NdkCreateCq(adapter, depth, Calls::with_status, &notified, nullptr,
                                          nullptr, nullptr, &cq);
  }
  NTSTATUS make_qp() {
    return pd->Dispatch->NdkCreateQp(pd, cq, cq, this, kDepth, kDepth, 4, 4, 64, nullptr, nullptr,
                                     &qp);
  }
  NTSTATUS enrol(MDL* mdl, SIZE_T bytes, ULONG rights, NDK_MR*& made) {
    const NTSTATUS status = pd->Dispatch->NdkCreateMr(pd, FALSE, nullptr, nullptr, &made);
    if (status != STATUS_SUCCESS) return status;
    return done.finish(
        made->Dispatch->NdkRegisterMr(made, mdl, bytes, rights, Calls::with_status, &done));
  }

  NTSTATUS listen(Address address) {
    const NTSTATUS status = adapter->Dispatch->NdkCreateListener(
        adapter, Calls::with_connector, &requests, nullptr, nullptr, &listener);
    if (status != STATUS_SUCCESS) return status;
    return done.finish(listener->Dispatch->NdkListen(listener, address.get(), address.bytes,
                                                     Calls::with_status, &done));
  }
  // `done` tells how these two end.
  NTSTATUS start_connect(Address peer, std::string data = {}, ULONG reads = 4) {
    const NTSTATUS status =
        adapter->Dispatch->NdkCreateConnector(adapter, nullptr, nullptr, &connector);
    if (status != STATUS_SUCCESS) return status;
    Address any{{}, 0};
    return connector->Dispatch->NdkConnect(connector, qp, any.get(), any.bytes, peer.get(),
                                           peer.bytes, reads, reads, data.data(), data.size(),
                                           Calls::with_status, &done);
  }
  NTSTATUS start_accept(std::string data = {}, ULONG reads = 4) {
    connector = requests.connector;
    return connector->Dispatch->NdkAccept(connector, qp, reads, reads, data.data(), data.size(),
                                          Calls::plain, &disconnected, Calls::with_status, &done);
  }
  NTSTATUS complete_connect() {
    return done.finish(connector->Dispatch->NdkCompleteConnect(
        connector, Calls::plain, &disconnected, Calls::with_status, &done));
  }
  NTSTATUS start_disconnect() {
    return connector->Dispatch->NdkDisconnect(connector, Calls::with_status, &done);
  }

  UINT32 token() const { return mr->Dispatch->NdkGetRemoteTokenFromMr(mr); }
  NDK_SGE sge(ULONG offset, ULONG bytes) const {
    NDK_SGE made{};
    made.VirtualAddress = memory.at(offset);
    made.Length = bytes;
    made.MemoryRegionToken = mr->Dispatch->NdkGetLocalTokenFromMr(mr);
    return made;
  }
  NTSTATUS receive(NDK_SGE into, void* request = nullptr) {
    return qp->Dispatch->NdkReceive(qp, request, &into, 1);
  }
  NTSTATUS send(NDK_SGE from, ULONG flags = 0, void* request = nullptr) {
    return qp->Dispatch->NdkSend(qp, request, &from, 1, flags);
  }
  // These two wait, and give the result's status.
  NTSTATUS write(NDK_SGE from, UINT64 address, UINT32 remote_token) {
    return outcome(qp->Dispatch->NdkWrite(qp, nullptr, &from, 1, address, remote_token, 0));
  }
  NTSTATUS read(NDK_SGE into, UINT64 address, UINT32 remote_token) {
    return outcome(qp->Dispatch->NdkRead(qp, nullptr, &into, 1, address, remote_token, 0));
  }
  NTSTATUS outcome(NTSTATUS posted) { return posted == STATUS_SUCCESS ? result().Status : posted; }
  NDK_RESULT_EX result() {
    NDK_RESULT_EX taken{.Status = STATUS_TIMEOUT};
    eventually([&] { return cq->Dispatch->NdkGetCqResultsEx(cq, &taken, 1) == 1; });
    return taken;
  }
  bool has_result() {
    NDK_RESULT taken;
    return cq->Dispatch->NdkGetCqResults(cq, &taken, 1) == 1;
  }

  Buffer memory;
  Calls done, notified, requests, disconnected;
  NDK_ADAPTER* adapter = nullptr;
  NDK_PD* pd = nullptr;
  NDK_CQ* cq = nullptr;
  NDK_QP* qp = nullptr;
  NDK_MR* mr = nullptr;
  NDK_LISTENER* listener = nullptr;
  NDK_CONNECTOR* connector = nullptr;
};

}  // namespace ndk_test
