#include "../interfaces/link.h"

#include <rdma/winverbs.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "held.h"

namespace interfaces {
namespace {

using winverbs_tests::Held;
using winverbs_tests::into;

[[noreturn]] void throw_status(HRESULT status, const char* call) {
  char number[16];
  std::snprintf(number, sizeof number, "%#lx", static_cast<unsigned long>(status));
  throw std::runtime_error{std::string{call} + " failed with " + number};
}

inline void require(HRESULT status, const char* call) {
  if (status != WV_SUCCESS) throw_status(status, call);
}

class WinVerbsLink final : public Link {
 public:
  explicit WinVerbsLink(in_addr local) {
    local_.Sin = {.sin_family = AF_INET, .sin_addr = local};
    require(WvGetObject(IID_IWVProvider, into(provider_)), "WvGetObject");
    WV_DEVICE_ADDRESS place{};
    require(provider_->TranslateAddress(&local_.Sa, &place), "TranslateAddress");
    require(provider_->OpenDevice(place.DeviceGuid, into(device_)), "OpenDevice");
    require(device_->AllocateProtectionDomain(into(domain_)), "AllocateProtectionDomain");
    SIZE_T entries = SIZE_T{2} * kDepth;
    require(device_->CreateCompletionQueue(&entries, into(queue_)), "CreateCompletionQueue");
    require(
        domain_->RegisterMemory(memory_.data(), memory_.size(),
                                WV_ACCESS_REMOTE_READ | WV_ACCESS_REMOTE_WRITE, nullptr, &keys_),
        "RegisterMemory");
    WV_QP_CREATE shape{.pSendCq = queue_.get(),
                       .pReceiveCq = queue_.get(),
                       .SendDepth = kDepth,
                       .SendSge = 1,
                       .ReceiveDepth = kDepth,
                       .ReceiveSge = 1,
                       .QpType = WvQpTypeRc,
                       .QpFlags = WV_QP_SIGNAL_SENDS};
    require(domain_->CreateConnectQueuePair(&shape, into(pair_)), "CreateConnectQueuePair");
    WV_QP_ATTRIBUTES ready{.QpState = WvQpStateInit,
                           .AddressVector = {.PortNumber = place.PortNumber}};
    require(pair_->Modify(&ready, WV_QP_ATTR_STATE | WV_QP_ATTR_PORT_NUMBER, nullptr), "Modify");
    require(provider_->CreateConnectEndpoint(into(endpoint_)), "CreateConnectEndpoint");
  }

  void listen(std::uint16_t port) override {
    WV_SOCKADDR address = local_;
    address.Sin.sin_port = htons(port);
    require(provider_->CreateConnectEndpoint(into(listener_)), "CreateConnectEndpoint");
    require(listener_->BindAddress(&address.Sa), "BindAddress");
    require(listener_->Listen(1), "Listen");
  }

  void accept() override {
    require(listener_->GetRequest(endpoint_.get(), nullptr), "GetRequest");
    require(endpoint_->Accept(pair_.get(), &offer_, nullptr), "Accept");
  }

  void connect(const sockaddr_in& server) override {
    const WV_SOCKADDR peer{.Sin = server};
    require(endpoint_->BindAddress(&local_.Sa), "BindAddress");
    require(endpoint_->Connect(pair_.get(), &peer.Sa, &offer_, nullptr), "Connect");
    require(endpoint_->Accept(pair_.get(), &offer_, nullptr), "Accept");
  }

  void disconnect() override { require(endpoint_->Disconnect(nullptr), "Disconnect"); }

  void await_disconnection() override {
    require(endpoint_->NotifyDisconnect(nullptr), "NotifyDisconnect");
    disconnect();
  }

  std::span<std::byte> memory() override { return memory_; }

  Remote expose(std::size_t offset) override {
    return {reinterpret_cast<std::uintptr_t>(&memory_[offset]), __builtin_bswap32(keys_.Rkey)};
  }

  void receive(std::uint64_t id, Local place) override {
    WV_SGE segment = segment_of(place);
    require(pair_->PostReceive(id, &segment, 1), "PostReceive");
  }

  void send(std::uint64_t id, Local from) override {
    WV_SGE segment = segment_of(from);
    require(pair_->Send(id, &segment, 1, 0, 0), "Send");
  }

  void write(std::uint64_t id, Local from, Remote to) override {
    WV_SGE segment = segment_of(from);
    require(pair_->Write(id, &segment, 1, 0, 0, __builtin_bswap64(to.address),
                         __builtin_bswap32(to.rkey)),
            "Write");
  }

  void read(std::uint64_t id, Local place, Remote from) override {
    WV_SGE segment = segment_of(place);
    require(pair_->Read(id, &segment, 1, 0, __builtin_bswap64(from.address),
                        __builtin_bswap32(from.rkey)),
            "Read");
  }

  std::optional<Completion> poll() override {
    WV_COMPLETION completion;
    if (queue_->Poll(&completion, 1) == 0) return {};
    return Completion{completion.WrId, completion.Status == WvWcSuccess, completion.Length};
  }

 private:
  WV_SGE segment_of(Local part) { return {memory_.data() + part.offset, part.bytes, keys_.Lkey}; }

  WV_SOCKADDR local_{};
  WV_CONNECT_PARAM offer_{
      .ResponderResources = 4, .InitiatorDepth = 4, .RetryCount = 7, .RnrRetryCount = 7};
  std::vector<std::byte> memory_{kMemoryBytes};
  WV_MEMORY_KEYS keys_{};
  Held<IWVProvider> provider_;
  Held<IWVDevice> device_;
  Held<IWVProtectionDomain> domain_;
  Held<IWVCompletionQueue> queue_;
  Held<IWVConnectQueuePair> pair_;
  Held<IWVConnectEndpoint> listener_;
  Held<IWVConnectEndpoint> endpoint_;
};

}  // namespace

std::unique_ptr<Link> winverbs_link(in_addr local) { return std::make_unique<WinVerbsLink>(local); }

}  // namespace interfaces
