// syscall(), by which some programs reach the calls that we stand in for. libuv closes so.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libc.h"
#include "os/thread.h"
#include "own_descriptors.h"

using namespace anyverbs;
using namespace anyverbs::preload;

namespace {

using Arguments = std::array<long, 6>;

// `function` is ours, since we are loaded before the C library.
template <class Returned, class... Parameters>
long call(Returned (*function)(Parameters...), const Arguments& arguments) {
  const os::NoCancellation as_syscall_is;
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return function((Parameters)arguments[kIndex]...);  // To a pointer or a number.
  }
  (std::index_sequence_for<Parameters...>{});
}

std::optional<long> call_on_socket(long number, const Arguments& with) {
  const auto descriptor = static_cast<int>(with[0]);
  switch (number) {
    case SYS_close: return call(close, with);
    case SYS_dup: return call(dup, with);
    case SYS_fcntl: return fcntl(descriptor, static_cast<int>(with[1]), with[2]);
    case SYS_ioctl: return ioctl(descriptor, with[1], with[2]);
    case SYS_shutdown: return call(shutdown, with);
    case SYS_read: return call(read, with);
    case SYS_write: return call(write, with);
    case SYS_readv: return call(readv, with);
    case SYS_writev: return call(writev, with);
    case SYS_recvfrom: return call(recvfrom, with);
    case SYS_sendto: return call(sendto, with);
    case SYS_recvmsg: return call(recvmsg, with);
    case SYS_sendmsg: return call(sendmsg, with);
    case SYS_recvmmsg: return call(recvmmsg, with);
    case SYS_sendmmsg: return call(sendmmsg, with);
    default: return {};
  }
}

}  // namespace

// On 64-bit Linux, variable arguments are passed as these are.
ANYVERBS_INTERPOSE(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  const Arguments arguments{a, b, c, d, e, f};
  const auto descriptor = static_cast<int>(a);
  if (Registry::claims(descriptor) || (number == SYS_close && is_own_descriptor(descriptor))) {
    if (const std::optional<long> result = call_on_socket(number, arguments)) return *result;
  }
  switch (Inside::now() ? -1 : number) {
    case SYS_close_range: return call(close_range, arguments);
    case SYS_dup3: return call(dup3, arguments);
#ifdef SYS_dup2
    case SYS_dup2: return call(dup2, arguments);
#endif
    // We would not see what goes through it. Programs expect kernels that lack it.
    case SYS_io_uring_setup: return returned(-ENOSYS);
    default: return ANYVERBS_NEXT(syscall)(number, a, b, c, d, e, f);
  }
}
