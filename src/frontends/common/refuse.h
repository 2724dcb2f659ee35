#pragma once

#include "support/log.h"

namespace anyverbs::frontend {

// Tells the log why a call fails, and gives `status`.
template <class Status>
[[gnu::cold]] Status refuse(Status status, const char* reason) {
  log(LogLevel::kWarn, "a call was refused with %#x: %s", static_cast<unsigned>(status), reason);
  return status;
}

}  // namespace anyverbs::frontend
