// What the parts of the stand-in network share.
#pragma once

#include "standin/network.h"

namespace standin {

struct WskClient {
  std::size_t host = 0;
  LONG captures = 0;
  LONG sockets = 0;
};

// The one that was added last.
std::size_t newest_host();

NTSTATUS create_socket(PWSK_CLIENT client, ADDRESS_FAMILY family, USHORT type, ULONG protocol,
                       ULONG flags, PVOID context, const void* callbacks, PEPROCESS, PETHREAD,
                       PSECURITY_DESCRIPTOR, PIRP irp);

}  // namespace standin
