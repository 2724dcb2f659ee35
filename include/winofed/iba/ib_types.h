/* The types of IBAL, the InfiniBand access layer of WinOFED. */
#ifndef ANYVERBS_IBA_IB_TYPES_H
#define ANYVERBS_IBA_IB_TYPES_H

#include <iba/detail/adapter_types.h>
#include <iba/detail/base.h>
#include <iba/detail/cm_codes.h>
#include <iba/detail/queue_types.h>
#include <iba/detail/records.h>
#include <iba/detail/work_types.h>

#endif
