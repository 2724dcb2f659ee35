#include "support/failure.h"

#include <cerrno>

#include "support/caller_errno.h"
#include "support/log.h"
#include "support/log_limit.h"

namespace anyverbs {
namespace {

constinit thread_local int expecting_scopes = 0;

int errno_value(Errc code) {
  switch (code) {
    case Errc::kNone: return 0;
    case Errc::kPastLimit:
    case Errc::kInvalid: return EINVAL;
    case Errc::kNoMemory: return ENOMEM;
    case Errc::kBusy: return EBUSY;
    case Errc::kUnsupported: return EOPNOTSUPP;
    case Errc::kBadAddress: return EFAULT;
    case Errc::kNoData: return ENODATA;
    case Errc::kNoDevice: return ENODEV;
    case Errc::kWouldBlock: return EAGAIN;
    case Errc::kInterrupted: return EINTR;
    case Errc::kAddressInUse: return EADDRINUSE;
    case Errc::kNoAddress: return EADDRNOTAVAIL;
    case Errc::kUnreachable: return ENETUNREACH;
    case Errc::kTooManyFiles: return EMFILE;
    case Errc::kDenied: return EACCES;
    case Errc::kExists: return EEXIST;
    case Errc::kNotFound: return ENOENT;
    case Errc::kIo: return EIO;
  }
  return EIO;
}

// Healthy programs probe for features and drain non-blocking channels; neither deserves a warning.
LogLevel level_of(Errc code) {
  switch (code) {
    case Errc::kPastLimit:
    case Errc::kUnsupported: return LogLevel::kInfo;
    case Errc::kNoData:
    case Errc::kWouldBlock:
    case Errc::kInterrupted: return LogLevel::kDebug;
    default: return expecting_scopes != 0 ? LogLevel::kInfo : LogLevel::kWarn;
  }
}

}  // namespace

ExpectedFailures::ExpectedFailures() { ++expecting_scopes; }
ExpectedFailures::~ExpectedFailures() { --expecting_scopes; }

int report_failure(const char* call, Error error) {
  // A flood of requests makes a server run out again and again.
  constinit static LogLimit shortages;
  const bool is_shortage = error.code == Errc::kNoMemory || error.code == Errc::kTooManyFiles;
  if (!is_shortage || shortages.allows()) log(level_of(error.code), "%s: %s", call, error.reason);
  return set_errno(errno_value(error.code));
}

}  // namespace anyverbs
