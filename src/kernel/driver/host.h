// What the driver asks of the system as it loads.
#pragma once

#include <ntddk.h>

#include <cstdint>

#include "ndk/provider.h"

namespace anyverbs::driver {

// The values under the service's Parameters key.
struct Settings {
  std::uint16_t port = 4791;
  bool winsock_kernel = true;
};

// A missing value keeps its default, and a malformed one is an error.
NTSTATUS read_settings(UNICODE_STRING* service_key, Settings& settings);

NTSTATUS draw_seed(ndk::Provider::Seed& seed);

// Only the system and administrators can open it, or any name below it.
NTSTATUS create_guarded_device(DRIVER_OBJECT* driver, const WCHAR* name, ULONG type,
                               ULONG extension_bytes, DEVICE_OBJECT*& device);

}  // namespace anyverbs::driver
