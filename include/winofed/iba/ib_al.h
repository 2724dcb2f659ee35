/* IBAL, the InfiniBand access layer of WinOFED. Link with -libal -lcomplib. */
#ifndef ANYVERBS_IBA_IB_AL_H
#define ANYVERBS_IBA_IB_AL_H

#include <complib/cl_qlist.h>
#include <iba/detail/connections.h>
#include <iba/detail/management.h>
#include <iba/detail/subnet.h>
#include <iba/detail/verbs.h>
#include <iba/ib_types.h>

#endif
