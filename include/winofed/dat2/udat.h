/* uDAPL 2.0, in dat2.dll. docs/dapl.md says what it has. */
#ifndef ANYVERBS_DAT2_UDAT_H
#define ANYVERBS_DAT2_UDAT_H

#include "dat_error.h"
#include "detail/adapter.h"
#include "detail/connections.h"
#include "detail/events.h"
#include "detail/memory.h"
#include "detail/transfers.h"

#endif
