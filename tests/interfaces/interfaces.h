// Every interface that has a Link, and the steps that Link's users share.
#pragma once

#include <ostream>

#include "link.h"

namespace interfaces {

struct Interface {
  const char* name;
  const char* dll;
  std::unique_ptr<Link> (*open)(in_addr local);

  friend std::ostream& operator<<(std::ostream& out, const Interface& self) {
    return out << self.name;
  }
};

// Verbs is the first.
inline constexpr Interface kInterfaces[] = {
    {"verbs", "libibverbs.dll", verbs_link}, {"nd", "anyverbs-nd.dll", nd_link},
    {"dapl", "dat2.dll", dapl_link},         {"winverbs", "winverbs.dll", winverbs_link},
    {"ibal", "ibal.dll", ibal_link},
};

in_addr loopback();

// The two ends of a connection over 127.0.0.1.
struct Ends {
  Ends(const Interface& of_client, const Interface& of_server);
  void connect() const;

  std::unique_ptr<Link> client;
  std::unique_ptr<Link> server;
};

// Throws if none comes for a minute.
Link::Completion await_completion(Link& link);

}  // namespace interfaces
