// Finds out which of this host's processes holds a service id, while the letters for it wait.
// Nothing is remembered, since nothing would tell us when the id passes to another.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "os/poller.h"
#include "soft/cm/letter.h"
#include "support/log_limit.h"

namespace anyverbs::soft {

class Inquiries {
 public:
  // Gets each letter with the holder's block, or with none if the holder has gone meanwhile.
  using Deliver = std::function<void(const Letter& letter, std::optional<std::uint32_t> block)>;

  Inquiries(os::Poller& poller, Deliver deliver);
  ~Inquiries();

  // False if nobody holds the id. When too much is waiting, the letter is lost.
  bool ask(std::uint64_t service_id, const Letter& letter);

  void tidy(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const;

 private:
  class Inquiry;
  using Key = std::tuple<std::uint64_t, IpAddress, std::uint32_t>;

  os::Poller& poller_;
  Deliver deliver_;
  LogLimit complaints_;
  std::size_t letter_count_ = 0;
  std::map<Key, std::unique_ptr<Inquiry>> open_;
};

}  // namespace anyverbs::soft
