// The NDKPI provider, as the driver around it sees it. There is one for a host.
#pragma once

#include <ntddk.h>
// After it.
#include <ndkpi.h>

#include <array>
#include <span>

#include "ndk/transport.h"
#include "wire/bytes.h"

namespace anyverbs::ndk {

class Provider {
 public:
  // Keys and ids are drawn from it, so it must be secret.
  using Seed = std::array<std::uint32_t, 8>;
  static constexpr std::size_t kMaxAddresses = 64;

  // These need PASSIVE_LEVEL, and are not for callbacks.

  // Null if there is no room.
  static Provider* create(const Seed& seed);
  // Closes the adapters that are still open. No transport may be attached.
  virtual void destroy() = 0;
  // An index of zero is every interface.
  virtual NTSTATUS open_adapter(std::uint32_t interface_index, NDK_ADAPTER** adapter) = 0;
  // Ends and frees whatever the consumer has left. Each pending request completes first, and no
  // callback runs afterwards.
  virtual void close_adapter(NDK_ADAPTER* adapter) = 0;
  // Tells `transport` of the listeners that there are. The one before it is not called once this
  // returns. With none, packets are lost.
  virtual void attach(Transport* transport) = 0;

  // These may be called at DISPATCH_LEVEL, and may run consumers' callbacks and Transport::flush()
  // before they return, so hold no lock of the transport's.

  // Those past kMaxAddresses are left out.
  virtual void set_addresses(std::span<const LocalAddress> addresses) = 0;
  // For a packet whose ICRC was right, whatever else it holds. `route` is as it travelled. Give
  // `more` if another follows at once: answers and callbacks then wait for the last.
  virtual void receive(const wire::Route& route, wire::Bytes packet, bool more = false) = 0;
  virtual void on_room() = 0;

 protected:
  ~Provider() = default;
};

}  // namespace anyverbs::ndk
