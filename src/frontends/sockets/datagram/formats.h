// The headers of datagrams; docs/sockets.md describes them.
#pragma once

#include <optional>

#include "sockets/addresses.h"

namespace anyverbs::sockets {

// On the kernel's UDP socket: how two rsockets learn of each other's queue pairs. Bytes may follow.
struct Introduction {
  // A probe is ours: it carries no datagram, but wants an answer as one that does.
  enum class Kind : std::uint8_t { kData = 0, kProbe = 6, kAnswer = 7 };
  static constexpr std::size_t kMostBytes = 28;

  Kind kind = Kind::kData;
  std::uint32_t qp_number = 0;
  IpAddress address;
  bool takes_pieces = true;  // Linux does not.

  // Takes the header off `bytes`, if they have one.
  static std::optional<Introduction> take(std::span<const std::byte>& bytes);
  // Returns its size.
  std::size_t store(std::byte* to) const;
};

// In a UD message: Linux's header, or ours for a piece of a datagram that is long or for a group.
struct Piece {
  static constexpr std::size_t kMostBytes = 44;

  Place source;
  Place destination;  // Linux's has none of what follows.
  bool is_linux = false;
  bool loops = true;  // Members on the sender's host get it.
  std::uint16_t serial = 0;
  std::uint16_t offset = 0;
  std::uint16_t whole_bytes = 0;

  static std::optional<Piece> take(std::span<const std::byte>& bytes);
  std::size_t size() const;
  void store(std::byte* to) const;
};

}  // namespace anyverbs::sockets
