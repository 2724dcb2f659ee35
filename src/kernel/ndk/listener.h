// The two kinds of object that hold a port for connectors.
#pragma once

#include "ndk/face.h"

namespace anyverbs::ndk {

class Connector;

class Listener final : public Faced<Listener, NDK_LISTENER, NdkObjectTypeListener>,
                       public cm::Listener {
 public:
  static const NDK_LISTENER_DISPATCH kDispatch;

  Listener(Adapter& adapter, NDK_FN_CONNECT_EVENT_CALLBACK tell, void* context);
  bool is_paused() const { return paused_; }
  void cancel() override;

 private:
  cm::Owner* on_request(cm::Connection& connection, const cm::Message& request) override;
  Callback take_callback() override;
  void tell_transport(bool listens) const;

  NTSTATUS listen(SOCKADDR* address, ULONG bytes, NDK_FN_REQUEST_COMPLETION, void*);
  NTSTATUS give_address(SOCKADDR* address, ULONG* bytes);
  void set_paused(BOOLEAN pause) { paused_ = pause != FALSE; }

  NDK_FN_CONNECT_EVENT_CALLBACK tell_;
  void* context_;
  Ports::Claim claim_;
  List<Connector> unannounced_;
  bool paused_ = false;
};

class SharedEndpoint final
    : public Faced<SharedEndpoint, NDK_SHARED_ENDPOINT, NdkObjectTypeSharedEndpoint> {
 public:
  static const NDK_SHARED_ENDPOINT_DISPATCH kDispatch;

  explicit SharedEndpoint(Adapter& adapter);
  NTSTATUS open(const SOCKADDR* address, ULONG bytes);
  const Endpoint& endpoint() const { return claim_.endpoint; }
  // Those whose connections have not ended.
  List<Connector>& callers() { return callers_; }

 private:
  NTSTATUS give_address(SOCKADDR* address, ULONG* bytes) { return endpoint().give(address, bytes); }

  Ports::Claim claim_;
  List<Connector> callers_;
};

// For an address as the consumer gave it.
NTSTATUS claim_port(Adapter& adapter, const SOCKADDR* address, ULONG bytes, Ports::Claim& claim);

}  // namespace anyverbs::ndk
