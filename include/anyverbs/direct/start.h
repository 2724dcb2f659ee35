/* How a direct build announces itself. Nothing here is for programs to call. */
#ifndef ANYVERBS_DIRECT_START_H
#define ANYVERBS_DIRECT_START_H

/* Raised by any change to what the headers in this folder read or expect of libibverbs. */
#define _ANYVERBS_DIRECT_LAYOUT 1

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the process, with a message, unless this libibverbs can serve such a build. */
void anyverbs_private_direct(const char* device, unsigned layout);

#ifdef __cplusplus
}
#endif

#endif
