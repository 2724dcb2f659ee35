// What the tests of the soft device's own behaviour share.
#pragma once

#include <anyverbs/counters.h>
#include <anyverbs/memory.h>

#include <functional>

#include "child.h"

namespace anyverbs::test {

using testing::ElementsAre;
using testing::HasSubstr;

inline constexpr std::size_t kKiB = 1024;
inline constexpr unsigned kOtherUser = 54'321;
inline constexpr auto kMapped = &anyverbs_qp_counters::mapped_operations;
// Gives up after about 50 ms.
inline constexpr Path kImpatient{.timeout = 8, .retry_count = 2};

anyverbs_qp_counters counters_of(const Qp& qp);
anyverbs_device_counters counters_of(const Device& device);

// On Windows, the process that holds the port loses others' packets when it stops or ends. While
// this lasts, that is not a child that starts later.
using FirstAtThePort = Pair;

// Blank memory from anyverbs_alloc.
class Mappable {
 public:
  explicit Mappable(std::size_t size);
  Mappable(const Mappable&) = delete;
  Mappable& operator=(const Mappable&) = delete;
  ~Mappable();

  Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

Request write_of(const Endpoint& from, std::size_t size, Remote target);
Request read_of(const Endpoint& into, std::size_t size, Remote source);
Request send_of(const Endpoint& from, std::size_t size);

// A route opens a little after it is first wanted. Repeats `request` until `counter` has grown.
testing::AssertionResult comes_to_use(std::uint64_t anyverbs_qp_counters::*counter,
                                      const Endpoint& endpoint, const Request& request);

// A child that connects, tells where its buffer is, and then makes no verbs call until it is met.
void be_a_passive_target(const Line& parent);
Remote connect_to_target(const Child& child, Endpoint& endpoint, const Path& path = {});

}  // namespace anyverbs::test
