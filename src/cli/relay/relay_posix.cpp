#include <stdexcept>

#include "../commands.h"

namespace anyverbs::cli {

const bool kHasRelay = false;

int run_relay() {
  throw std::runtime_error{
      "the relay serves the driver anyverbs.sys, which exists only on Windows"};
}

}  // namespace anyverbs::cli
