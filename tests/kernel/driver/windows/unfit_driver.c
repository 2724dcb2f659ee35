/* A driver that no kernel could load or run, to show that images_test.py can fail. */
#include <ntddk.h>

__declspec(dllimport) ULONG GetCurrentProcessId(void);

NTSTATUS NTAPI DriverEntry(DRIVER_OBJECT* driver, UNICODE_STRING* key) {
  (void)driver;
  __asm__ volatile("vxorps %ymm0, %ymm0, %ymm0");
  DbgPrint("%wZ %lu\n", key, GetCurrentProcessId());
  return STATUS_UNSUCCESSFUL;
}
