// Packets from a peer that knows a queue pair's numbers, keys and requests, and breaks the rules.
#pragma once

#include "program.h"

namespace anyverbs::fuzz {

class Forger {
 public:
  explicit Forger(const Program& victim) : victim_{victim} {}

  // A request, a response or a congestion notice, right in most fields.
  Data forge(std::uint32_t lane, Choices& choices);

  // What a loan points to.
  engine::Segment lent;

 private:
  struct Draft {
    wire::Header header;
    std::uint32_t payload_bytes = 0;
  };
  // The message whose first packet has been forged.
  struct Unfinished {
    wire::Operation operation = wire::Operation::kSend;
    std::uint32_t bytes_left = 0;
  };

  Draft draft_request(std::uint32_t lane, Choices& choices);
  Draft draft_response(std::uint32_t lane, Choices& choices) const;

  const Program& victim_;
  std::array<Unfinished, kLanes> unfinished_;
};

// Changes a few bytes of the headers, or the length.
void damage(Data& packet, Choices& choices);

}  // namespace anyverbs::fuzz
