#include "object.h"

namespace anyverbs::winverbs {

HRESULT status_of_failure(int error) {
  switch (error) {
    case EINVAL: return WV_INVALID_PARAMETER;
    case ENOMEM: return WV_NO_MEMORY;
    case ENOSPC:
    case EMFILE:
    case EAGAIN: return WV_INSUFFICIENT_RESOURCES;
    case EOPNOTSUPP:
    case ENOSYS: return WV_NOT_SUPPORTED;
    case EBUSY: return WV_DEVICE_BUSY;
    case EFAULT:
    case EACCES:
    case EPERM: return WV_ACCESS_VIOLATION;
    case EOVERFLOW: return WV_BUFFER_OVERFLOW;
    case EADDRINUSE: return WV_ADDRESS_ALREADY_EXISTS;
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT: return WV_INVALID_ADDRESS;
    case ENODEV: return WV_DEVICE_REMOVED;
    case ENETUNREACH:
    case EHOSTUNREACH: return WV_HOST_UNREACHABLE;
    case ENOTCONN: return WV_CONNECTION_INVALID;
    case ETIMEDOUT: return WV_IO_TIMEOUT;
    default: return WV_UNKNOWN_ERROR;
  }
}

HRESULT null_argument() { return refuse(WV_INVALID_PARAMETER, "a pointer that is needed is null"); }

}  // namespace anyverbs::winverbs
