// Remembers why queue pairs have dropped packets and failed, for `anyverbs stat`. A healthy queue
// pair takes no memory here, and nothing is put into words until it is asked for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "engine/queue_pair.h"

namespace anyverbs::soft {

std::array<char, 320> in_words(const engine::Reason& reason);
// That of its ibv_wc_status.
const char* name_of(engine::Outcome outcome);

class Troubles {
 public:
  static constexpr std::size_t kMostReasons = 8;

  struct Drops {
    engine::Reason latest;
    engine::Nanoseconds time = 0;
    std::uint64_t count = 0;
  };
  struct Failure {
    std::uint32_t qp_number;
    engine::Outcome outcome;
    engine::Reason reason;
    engine::Nanoseconds time;
  };
  struct Record {
    std::uint32_t serial = 0;
    std::array<Drops, kMostReasons> drops;
    std::optional<Failure> failure;
  };

  explicit Troubles(const engine::Engine& engine) : engine_{engine} {}

  void note_drop(const engine::QueuePair& qp, const engine::Reason& reason);
  void note_failure(const engine::QueuePair& qp, engine::Outcome outcome,
                    const engine::Reason& reason);

  // Null if it has had none.
  const Record* of(const engine::QueuePair& qp) const;
  // It outlasts its queue pair, which programs are quick to destroy.
  const std::optional<Failure>& last_failure() const { return last_failure_; }

 private:
  Record* record_for(const engine::QueuePair& qp);

  const engine::Engine& engine_;
  std::unordered_map<std::uint32_t, Record> records_;
  std::optional<Failure> last_failure_;
};

}  // namespace anyverbs::soft
