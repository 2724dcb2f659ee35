// What `anyverbs stat` has learned, ready to print.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/status.h"

namespace anyverbs::cli::stat {

struct Trouble {
  std::string text;
  std::uint32_t qp_number;
  std::uint64_t count;
  double seconds_ago;
};

// For each second since the last reading.
struct Rates {
  double messages_sent = 0;
  double bytes_sent = 0;
  double messages_received = 0;
  double bytes_received = 0;
  double packets_resent = 0;
};

struct QueuePair {
  status::QueuePair told;
  Rates rates;
  std::string route;  // Empty, as are the addresses, unless it is connected.
  std::string source;
  std::string destination;
  std::vector<Trouble> drops;
  std::optional<Trouble> error;

  const char* type() const;
  const char* state() const;
  const char* link() const;
};

struct Process {
  std::uint32_t id = 0;  // Zero in another pid namespace.
  std::string problem;   // Why the rest is missing, if it is.
  std::string program;
  std::string faults;
  bool captures = false;
  anyverbs_device_counters device{};
  std::optional<Trouble> last_error;
  std::map<std::uint32_t, QueuePair> queue_pairs;
};

struct Report {
  double time;  // In seconds since 1970.
  std::vector<Process> processes;
  std::size_t hidden = 0;  // Processes of other users.
};

// With `most_rows`, only so many of each process's queue pairs: the failed, and then the busiest.
std::string to_text(const Report& report, std::size_t most_rows);

}  // namespace anyverbs::cli::stat
