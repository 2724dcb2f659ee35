// Keeps this process's directory up to date.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "engine/queue_pair.h"
#include "soft/local/directory.h"
#include "soft/local/ring.h"
#include "soft/local/segments.h"

namespace anyverbs::soft::local {

// A queue pair or a key that peers have lost. With neither, it stands for everything.
struct Withdrawal {
  std::uint32_t qp_number = 0;
  std::uint32_t key = 0;

  bool concerns(Use use) const {
    if (qp_number != 0) return use.qp_number == qp_number || use.qp_number == Use::kAny;
    return key == 0 || use.key == key || use.key == Use::kAny;
  }
};

class Publisher {
 public:
  Status open(bool allow_kernel_copies);
  const os::Handle& memory() const { return memory_; }
  Directory& directory() const { return *reinterpret_cast<Directory*>(mapping_.data()); }

  // `segment` may be null. It is offered to peers for as long as a region uses it.
  void publish(const engine::Region& region, const Segment* segment);
  void publish_window(const engine::Region& window);
  // True if that took the segment off offer.
  bool withdraw(const engine::Region& region, const Segment* segment);
  // Null if it is not on offer.
  const Segment* offered(std::uint32_t id) const;

  // `row` is that of the queue pair's block. True if peers have lost something that they had.
  bool update(std::uint32_t row, const engine::QueuePair& qp, bool open_to_shortcuts);

  // What peers have lost since the last call.
  Withdrawal take_withdrawal();

 private:
  struct Offer {
    const Segment* segment = nullptr;
    std::uint32_t regions = 0;
  };

  void enter(const engine::Region& region, const Segment* segment);
  void note(Withdrawal withdrawal) { withdrawal_ = withdrawal_ ? Withdrawal{} : withdrawal; }

  std::optional<Withdrawal> withdrawal_;
  os::Handle memory_;
  os::Mapping mapping_;
  os::Mapping canary_;
  std::map<std::uint32_t, Offer> offers_;
};

}  // namespace anyverbs::soft::local
