#ifndef PING_H
#define PING_H

#include "parameters.h"

/* Calls an rping server, plays its client for some rounds, and prints how that went. */
void ping_peer(Host* host, const Parameters* parameters);

#endif
