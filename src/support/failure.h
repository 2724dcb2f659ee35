// Turns a failure into what a C caller expects, and tells the log why.
#pragma once

#include "base/result.h"

namespace anyverbs {

// Logs that `call` failed and why, sets errno, and returns that errno value.
int report_failure(const char* call, Error error);

// For the rest of a scope, this library logs this thread's failures only at the level `info`.
class ExpectedFailures {
 public:
  ExpectedFailures();
  ExpectedFailures(const ExpectedFailures&) = delete;
  ExpectedFailures& operator=(const ExpectedFailures&) = delete;
  ~ExpectedFailures();
};

}  // namespace anyverbs
