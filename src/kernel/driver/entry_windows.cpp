// What only the real image needs.
#include "driver/driver.h"
#include "wire/crc32.h"

extern "C" NTSTATUS NTAPI DriverEntry(DRIVER_OBJECT* object, UNICODE_STRING* service_key) {
  return anyverbs::driver::load(object, service_key);
}

// The vtable of an abstract class names it.
extern "C" void __cxa_pure_virtual() { __builtin_trap(); }

// A driver would have to save the wide registers around each packet, which costs more than it
// gains.
const anyverbs::wire::CrcKernel* anyverbs::wire::crc32_avx2_kernel() { return nullptr; }
const anyverbs::wire::CrcKernel* anyverbs::wire::crc32_avx512_kernel() { return nullptr; }
