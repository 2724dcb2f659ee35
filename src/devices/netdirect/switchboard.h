// An adapter's queue pairs: their numbers, and the way to each from a result or from a peer.
//
// NetworkDirect shows no queue pair numbers. Ours are a port that this process holds, and eight
// bits more. So an address and a number are enough to reach a queue pair; see rendezvous.h.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "netdirect/direct.h"
#include "netdirect/listener.h"

namespace anyverbs::netdirect {

class Qp;

// The context that a provider's queue pair puts in its results. Those may outlive it.
struct Tag {
  std::uint16_t slot = 0;
  std::uint16_t generation = 0;
  std::uint32_t number = 0;
};

constexpr std::uint16_t port_of(std::uint32_t qp_number) { return qp_number >> 8; }

// Stands for the queue pair of a peer that librdmacm connects. It has no port.
inline constexpr std::uint32_t kUnknownQp = 2;

class Switchboard {
 public:
  static constexpr int kBlocks = 256;
  static constexpr int kBlockSize = 255;  // Which keeps clear of 0xFFFFFF.
  static constexpr int kCapacity = kBlocks * kBlockSize;

  explicit Switchboard(Adapter& adapter) : adapter_{adapter} {}

  Result<Tag> add(Qp& qp);
  // Once a tag's successor is published, its own results are stale.
  Tag successor(Tag tag) { return {tag.slot, ++generation_, tag.number}; }
  void publish(Tag tag) { netdirect::publish(tags_[tag.slot], std::bit_cast<std::uint64_t>(tag)); }
  void remove(Tag tag);

  // The current ones, by slot. Polls read them without the lock.
  const std::uint64_t* tags() const { return tags_.data(); }
  // Both are null if there is none.
  Qp* with_context(const void* context) const;
  Qp* with_number(std::uint32_t number) const;

  // Lets peers call the queue pair at `address`.
  Status listen(Tag tag, const os::SocketAddress& address);

 private:
  struct Block {
    std::uint16_t port() const { return listeners.front()->address().port(); }

    std::vector<std::unique_ptr<Listener>> listeners;  // One for each address in use.
    std::array<Qp*, kBlockSize> qps{};
    int used = 0;
    int last = 0;  // A number is not used again at once.
  };

  Result<Block*> block_with_room();

  std::array<std::uint64_t, kBlocks * 256> tags_{};
  Adapter& adapter_;
  std::vector<Block> blocks_;
  std::uint16_t generation_ = 0;
};

}  // namespace anyverbs::netdirect
