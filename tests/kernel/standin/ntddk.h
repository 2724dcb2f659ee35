/*
 * A stand-in for the Windows kernel, in user mode on Linux. Sources that compile against it compile
 * against the driver kit; layouts may differ. Each routine checks the rules that Microsoft
 * documents for it: see checks.h.
 */
#pragma once

#include "ntdef.h"
#include "ntstatus.h"
#include "wdm.h"
#include "wdm_host.h"
#include "wdm_io.h"
