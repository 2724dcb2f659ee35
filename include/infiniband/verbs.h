/*
 * The verbs API, source and binary compatible with rdma-core's; its manual pages apply.
 * Include this header, not the parts below.
 */
#ifndef INFINIBAND_VERBS_H
#define INFINIBAND_VERBS_H

/* Unnamed unions are C11, yet Microsoft's compiler calls them an extension. */
#ifdef _MSC_VER
#pragma warning(push)
#pragma warning(disable : 4201)
#endif

#include <infiniband/verbs/address.h>
#include <infiniband/verbs/completion.h>
#include <infiniband/verbs/completion_ex.h>
#include <infiniband/verbs/context.h>
#include <infiniband/verbs/counters.h>
#include <infiniband/verbs/data_path.h>
#include <infiniband/verbs/device.h>
#include <infiniband/verbs/domain.h>
#include <infiniband/verbs/event.h>
#include <infiniband/verbs/flow.h>
#include <infiniband/verbs/memory.h>
#include <infiniband/verbs/port.h>
#include <infiniband/verbs/queue_pair.h>
#include <infiniband/verbs/receive_queue.h>
#include <infiniband/verbs/work_request.h>
#include <infiniband/verbs/work_request_ex.h>

#ifdef _MSC_VER
#pragma warning(pop)
#endif

#endif
