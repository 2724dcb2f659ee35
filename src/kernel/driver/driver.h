// anyverbs.sys: its loading and unloading, and the device that other drivers open.
#pragma once

#include <ntddk.h>

namespace anyverbs::driver {

// DriverEntry, by a name that a test can link beside another driver's.
NTSTATUS NTAPI load(DRIVER_OBJECT* object, UNICODE_STRING* service_key);

}  // namespace anyverbs::driver
