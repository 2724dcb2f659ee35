// A provider with its first device open, and two queue pairs to connect.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "held.h"

#define ASSERT_OK(call) ASSERT_EQ(call, WV_SUCCESS)
#define EXPECT_OK(call) EXPECT_EQ(call, WV_SUCCESS)
#define ASSERT_PENDS(call) ASSERT_EQ(call, WV_IO_PENDING)

// For a step that every other device must take.
#define ASSERT_OK_UNLESS_NETDIRECT(call, reason)       \
  if (const HRESULT status = (call); is_netdirect()) { \
    ASSERT_EQ(status, WV_NOT_SUPPORTED);               \
    GTEST_SKIP() << (reason);                          \
  } else                                               \
    ASSERT_OK(status)

namespace winverbs_tests {

inline constexpr DWORD kPatienceMs = 30'000;
inline constexpr DWORD kRemoteAccess = WV_ACCESS_REMOTE_READ | WV_ACCESS_REMOTE_WRITE;

inline bool is_netdirect() { return std::getenv("ANYVERBS_ND_PROVIDER") != nullptr; }
inline NET64 net64(UINT64 number) { return __builtin_bswap64(number); }

inline WV_SOCKADDR address_of(const char* host, USHORT port = 0) {
  WV_SOCKADDR address{.Sin = {.sin_family = AF_INET, .sin_port = htons(port)}};
  address.Sin.sin_addr.s_addr = inet_addr(host);
  return address;
}

template <class Param>
Param saying(std::string_view text, Param param = {}) {
  param.DataLength = text.size();
  std::memcpy(param.Data, text.data(), text.size());
  return param;
}

// Private data arrives padded with zeros.
template <class Param>
std::string text_in(const Param& param) {
  const auto* const text = reinterpret_cast<const char*>(param.Data);
  return {text, strnlen(text, param.DataLength)};
}

inline WV_CONNECT_PARAM offer(std::string_view text = "") {
  return saying(
      text, WV_CONNECT_PARAM{
                .ResponderResources = 2, .InitiatorDepth = 2, .RetryCount = 7, .RnrRetryCount = 7});
}

struct Request : OVERLAPPED {
  Request() : OVERLAPPED{.hEvent = CreateEventW(nullptr, TRUE, FALSE, nullptr)} {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() { CloseHandle(hEvent); }

  bool is_pending() const { return Internal == WV_PENDING; }
  // WV_TIMEOUT if the event is never set.
  HRESULT result() const {
    return WaitForSingleObject(hEvent, kPatienceMs) == WAIT_OBJECT_0
               ? static_cast<HRESULT>(Internal)
               : WV_TIMEOUT;
  }
};

template <class Condition>
bool eventually(Condition holds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds{kPatienceMs};
  while (!holds()) {
    if (std::chrono::steady_clock::now() > end) return false;
    SwitchToThread();
  }
  return true;
}

// Its address is its queue pair's context.
struct Side {
  WV_SGE part(std::size_t offset, UINT32 bytes) { return {&memory.at(offset), bytes, keys.Lkey}; }
  NET64 remote(std::size_t offset) { return net64(reinterpret_cast<UINT64>(&memory.at(offset))); }
  WV_SGE holding(std::string_view text) {
    std::memcpy(memory.data(), text.data(), text.size());
    return part(0, static_cast<UINT32>(text.size()));
  }
  std::string_view text(std::size_t offset, std::size_t bytes) const {
    return {&memory.at(offset), bytes};
  }

  WV_COMPLETION next() const {
    WV_COMPLETION completion{.Status = WvWcError};
    EXPECT_TRUE(eventually([&] { return queue->Poll(&completion, 1) == 1; }));
    return completion;
  }

  WV_QP_CREATE shape(WV_QP_TYPE type) {
    return {.pSendCq = queue.get(),
            .pReceiveCq = queue.get(),
            .Context = this,
            .SendDepth = 32,
            .SendSge = 2,
            .ReceiveDepth = 32,
            .ReceiveSge = 2,
            .MaxInlineSend = 16,
            .QpType = type,
            .QpFlags = WV_QP_SIGNAL_SENDS};
  }

  alignas(8) std::array<char, 1024> memory{};
  WV_MEMORY_KEYS keys{};
  Held<IWVCompletionQueue> queue;
  Held<IWVConnectQueuePair> pair;
  Held<IWVConnectEndpoint> endpoint;
};

inline WV_QP_ATTRIBUTES attributes_of(IWVQueuePair& pair) {
  WV_QP_ATTRIBUTES attributes{};
  EXPECT_OK(pair.Query(&attributes));
  return attributes;
}

inline WV_CONNECT_ATTRIBUTES attributes_of(IWVConnectEndpoint& endpoint) {
  WV_CONNECT_ATTRIBUTES attributes{};
  EXPECT_OK(endpoint.Query(&attributes));
  return attributes;
}

inline HRESULT initialize(IWVQueuePair& pair) {
  WV_QP_ATTRIBUTES wanted{.QpState = WvQpStateInit,
                          .Qkey = htonl(WV_CM_UDP_QKEY),
                          .AccessFlags = kRemoteAccess,
                          .AddressVector = {.PortNumber = 1}};
  return pair.Modify(&wanted, WV_QP_ATTR_STATE, nullptr);
}

class WinVerbs : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(WvGetObject(IID_IWVProvider, into(provider)));
    ASSERT_OK(provider->TranslateAddress(&loopback.Sa, &place));
    ASSERT_OK(provider->OpenDevice(place.DeviceGuid, into(device)));
    ASSERT_OK(device->Query(&limits));
    ASSERT_OK(device->AllocateProtectionDomain(into(domain)));
    prepare(client, *device, *domain);
    prepare(server, *device, *domain);
  }

  void prepare(Side& side, IWVDevice& on, IWVProtectionDomain& in) const {
    SIZE_T entries = 64;
    ASSERT_OK(on.CreateCompletionQueue(&entries, into(side.queue)));
    ASSERT_OK(in.RegisterMemory(side.memory.data(), side.memory.size(),
                                kRemoteAccess | WV_ACCESS_MW_BIND, nullptr, &side.keys));
    WV_QP_CREATE shape = side.shape(WvQpTypeRc);
    ASSERT_OK(in.CreateConnectQueuePair(&shape, into(side.pair)));
    ASSERT_OK(initialize(*side.pair));
    ASSERT_OK(provider->CreateConnectEndpoint(into(side.endpoint)));
  }

  void listen(SIZE_T backlog = 4) {
    ASSERT_OK(provider->CreateConnectEndpoint(into(listener)));
    ASSERT_OK(listener->BindAddress(&loopback.Sa));
    ASSERT_OK(listener->Listen(backlog));
    service = attributes_of(*listener).LocalAddress;
  }

  // Until the server has the request.
  void ask(WV_CONNECT_PARAM asked = offer()) {
    if (!listener) listen();
    ASSERT_PENDS(listener->GetRequest(server.endpoint.get(), &accepting));
    ASSERT_PENDS(client.endpoint->Connect(client.pair.get(), &service.Sa, &asked, &connecting));
    ASSERT_OK(accepting.result());
  }

  // Until the client has the reply.
  void reply(WV_CONNECT_PARAM answer = offer()) {
    ASSERT_PENDS(server.endpoint->Accept(server.pair.get(), &answer, &accepting));
    ASSERT_OK(connecting.result());
  }

  void confirm() {
    WV_CONNECT_PARAM nothing{};
    ASSERT_OK(client.endpoint->Accept(client.pair.get(), &nothing, nullptr));
    ASSERT_OK(accepting.result());
  }

  void connect() {
    ASSERT_NO_FATAL_FAILURE(ask());
    ASSERT_NO_FATAL_FAILURE(reply());
    confirm();
  }

  void expect_room() {
    WV_SGE room = server.part(0, 64);
    ASSERT_OK(server.pair->PostReceive(1, &room, 1));
  }

  // Leaves the server's completion in its queue.
  void send(std::string_view text, DWORD flags = 0) {
    WV_SGE message = client.holding(text);
    ASSERT_OK(client.pair->Send(2, &message, 1, flags, 0));
    ASSERT_EQ(client.next().Status, WvWcSuccess);
  }

  void expect_delivery() {
    expect_room();
    send("hello");
    const WV_COMPLETION received = server.next();
    EXPECT_EQ(received.Status, WvWcSuccess);
    EXPECT_EQ(received.Opcode, WvReceive);
    EXPECT_EQ(received.QpContext, &server);
    EXPECT_EQ(server.text(0, received.Length), "hello");
  }

  // They outlast the objects, which cancel them.
  Request connecting, accepting, first, second;
  WV_SOCKADDR loopback = address_of("127.0.0.1");
  WV_SOCKADDR service{};
  WV_DEVICE_ADDRESS place{};
  WV_DEVICE_ATTRIBUTES limits{};
  Held<IWVProvider> provider;
  Held<IWVDevice> device;
  Held<IWVProtectionDomain> domain;
  Side client, server;
  Held<IWVConnectEndpoint> listener;
};

}  // namespace winverbs_tests
