// Starts a program with our libraries in place of the system's. Only the command line uses this.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace anyverbs::os {

// The values are the exit statuses that env(1) and the shells use.
enum class LaunchFault { kOurs = 125, kCannotRun = 126, kNotFound = 127 };

struct LaunchFailure {
  LaunchFault fault;
  std::string reason;
};

// Where else the program meets AnyVerbs.
struct Showing {
  bool sysfs;       // Among a card's files, on Linux.
  bool nd_catalog;  // As a NetworkDirect provider, on Windows.
  bool sockets;     // Under its TCP and UDP sockets, on Linux.
};

// Sets a variable for the program that is launched.
void set_environment(const char* name, const std::string& value);

// Becomes `command`, whose first word is looked up as a shell would. Returns only if it cannot.
// Windows cannot replace a process, so there this waits, and exits with the program's status.
// `warn` hears of anything that may keep the program from using our libraries.
LaunchFailure launch(const std::vector<std::string>& command, Showing showing,
                     const std::function<void(const std::string&)>& warn);

}  // namespace anyverbs::os
