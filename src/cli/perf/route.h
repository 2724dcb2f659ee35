// Which way a soft device's messages go. Other devices do not say.
#pragma once

#include <string>

#include "../extensions.h"
#include "../route.h"

namespace anyverbs::cli::perf {

class Route {
 public:
  // Earlier messages do not count: the first few go another way while a faster is arranged.
  explicit Route(ibv_qp* qp) : qp_{qp}, before_{counters()} {}

  // That of most messages since. Empty if it is not known.
  std::string name() const { return std::string{route_between(before_, counters())}; }

 private:
  anyverbs_qp_counters counters() const {
    anyverbs_qp_counters read{};
    const auto query = extensions().query_qp_counters;
    return query != nullptr && query(qp_, &read, sizeof read) == 0 ? read : anyverbs_qp_counters{};
  }

  ibv_qp* const qp_;
  const anyverbs_qp_counters before_;
};

}  // namespace anyverbs::cli::perf
