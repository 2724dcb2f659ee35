/* The values under the service's Parameters key, which README.md lists. */
#ifndef PARAMETERS_H
#define PARAMETERS_H

#include "channel.h"

typedef struct Parameters {
  ULONG interface_index, idle_seconds, peer_rounds;
  SOCKADDR_INET local;
  SOCKADDR_INET peer; /* Its family is AF_UNSPEC if there is none. */
} Parameters;

NTSTATUS read_parameters(UNICODE_STRING* service_key, Parameters* parameters);

#endif
