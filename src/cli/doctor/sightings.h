// Hears of the probes that reach this host's RoCEv2 port. While it lasts they are answered, by
// whichever process gets them: see support/probe.h.
#pragma once

#include <list>
#include <optional>

#include "os/local_socket.h"
#include "support/probe.h"

namespace anyverbs::cli::doctor {

class Sightings {
 public:
  // Throws if another doctor is at work on this host.
  explicit Sightings(std::uint16_t port);

  // Does not wait.
  std::optional<probe::Sighting> next();

 private:
  os::LocalSocket listener_;
  std::list<os::LocalSocket> tellers_;
};

}  // namespace anyverbs::cli::doctor
