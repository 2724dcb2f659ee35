// Our registration with Winsock Kernel, and those of its calls that we wait for.
#pragma once

#include <cstdint>

#include "wsk/socket_address.h"

namespace anyverbs::wsk {

inline const WSK_PROVIDER_DATAGRAM_DISPATCH& calls_of(const WSK_SOCKET* socket) {
  return *static_cast<const WSK_PROVIDER_DATAGRAM_DISPATCH*>(socket->Dispatch);
}

// For one thread at a time, at PASSIVE_LEVEL. Its sockets must be closed before it is destroyed.
class Client {
 public:
  Client() = default;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  NTSTATUS open();

  NTSTATUS create(ADDRESS_FAMILY family, USHORT type, ULONG protocol, WSK_SOCKET*& socket,
                  const WSK_CLIENT_DATAGRAM_DISPATCH* callbacks = nullptr, void* context = nullptr);
  NTSTATUS turn_on(WSK_SOCKET* socket, ULONG level, ULONG option);
  NTSTATUS bind(WSK_SOCKET* socket, const IpAddress& address, std::uint16_t port);
  static NTSTATUS start_receiving(WSK_SOCKET* socket);
  // Cancels its sends and waits for its callbacks. It may be null, and is afterwards.
  void close(WSK_SOCKET*& socket);

 private:
  template <class Call>
  NTSTATUS wait_for(const Call& call);

  WSK_CLIENT_NPI npi_{};
  WSK_REGISTRATION registration_{};
  WSK_PROVIDER_NPI provider_{};
  bool registered_ = false;
  bool captured_ = false;
  // Kept, so that closing needs no memory.
  IRP* irp_ = nullptr;
  KEVENT done_{};
};

}  // namespace anyverbs::wsk
