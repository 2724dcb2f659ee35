// The subcommands of `anyverbs`. Each returns the exit status.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/faults.h"

namespace anyverbs::cli {

// The whole command. `arguments` gives its words in UTF-8, or throws.
int dispatch(const std::function<std::vector<std::string>()>& arguments);

struct RunOptions {
  bool zero_copy = false;
  bool sockets = false;
  std::string datagrams;
  std::optional<Faults> faults;
  std::string capture;
};
// Returns only if the program cannot be started.
int run(const std::vector<std::string>& command, const RunOptions& options);

int devices(bool as_json);

extern const bool kHasNetworkDirect;
// `action` is install, uninstall or list.
int nd(const std::string& action);

extern const bool kHasRelay;
int run_relay();

// Prints a line on standard output, at once. Throws if it cannot.
void say(std::string_view line);

// Prints a line on standard error, whatever ANYVERBS_LOG says.
void complain(std::string_view message);

}  // namespace anyverbs::cli
