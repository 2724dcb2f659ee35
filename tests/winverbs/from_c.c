/* The header's tables for C must match the classes of C++. */
#include <rdma/winverbs.h>

HRESULT count_devices_in_c(SIZE_T* count) {
  IWVProvider* provider = NULL;
  SIZE_T bytes = 0;
  HRESULT status = WvGetObject(&IID_IWVProvider, (void**)&provider);
  if (FAILED(status)) return status;
  status = provider->lpVtbl->QueryDeviceList(provider, NULL, &bytes);
  provider->lpVtbl->Release(provider);
  *count = bytes / sizeof(NET64);
  return status;
}
