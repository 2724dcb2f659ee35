#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/ip_address.h"
#include "base/result.h"
#include "os/handle.h"

namespace anyverbs::os {

// Receives on one port, for every address of both families.
class UdpReceiver {
 public:
  // If so, one user's processes share the port as a group, in which each has a place: 0, 1, 2...
  // When one leaves, the last takes its place. Otherwise one process has the port to itself.
#ifdef _WIN32
  static constexpr bool kIsShared = false;
#else
  static constexpr bool kIsShared = true;
#endif
  static constexpr std::size_t kMaxBytes = 1 << 16;
  static constexpr int kWantedBufferBytes = 16 << 20;  // Linux cuts it to net.core.rmem_max.

  // One datagram, or several from one sender laid end to end.
  struct Arrival {
    std::uint32_t bytes = 0;
    std::uint32_t segment_bytes = 0;  // The last may be shorter.
    IpAddress source;
    IpAddress destination;
    std::uint16_t source_port = 0;
    std::uint32_t interface = 0;
    std::uint32_t overruns = 0;  // How many the socket has had no room for, so far.
    std::uint8_t traffic_class = 0;
    std::uint8_t hop_limit = 0;
  };

  // Which member of the group gets a datagram, judged by its big-endian words.
  struct Steering {
    struct Rule {
      std::uint32_t key;
      std::uint32_t place;
    };
    struct Lookup {
      static constexpr std::uint32_t kRandomWord = ~0U;

      std::uint32_t offset;  // Of the word that, masked, is a rule's key.
      std::uint32_t mask;
      std::span<const Rule> rules;
    };
    // If the first word is this, the second is the place. The system picks for an empty place.
    std::uint32_t direct_mark = 0;
    // Otherwise the second word, masked, is a rule's key.
    std::uint32_t key_mask = 0;
    std::span<const Rule> rules;
    std::uint32_t default_place = 0;
    // Where that key is zero, these are tried in turn. A datagram that is too short gets place 0.
    std::span<const Lookup> lookups;
  };

  // `steering` applies if this is the group's first member. kAddressInUse if it cannot join.
  // `loop` is as for UdpSender: Windows leaves that choice to the receiver.
  static Result<UdpReceiver> open(std::uint16_t port, const Steering& steering, bool loop);

  explicit operator bool() const { return static_cast<bool>(socket_); }
  const Handle& handle() const { return socket_; }

  // For the whole group. A system that cannot steer has groups of one.
  void steer(const Steering& steering) const;

  // A receiver that is not shared gets only the multicast groups that it has joined itself.
  Status set_membership(const IpAddress& group, std::uint32_t interface, bool member) const;

  // Does not wait. `buffer` has kMaxBytes.
  bool receive(std::byte* buffer, Arrival& arrival) const;
  // Sends from where `arrival` came to, to where it came from. Does not wait.
  void reply(const Arrival& arrival, std::span<const std::byte> bytes) const;
  // An arrival made no sense. Some Windows drivers merge datagrams without saying where they end,
  // so from now on none are merged there.
  void distrust_merging() const;

 private:
  Handle socket_;
};

// While the handle is open, the host is in `group`, and says so by IGMP or MLD. Every shared
// UdpReceiver then gets the group's datagrams for its port.
Result<Handle> join_group(const IpAddress& group, std::uint32_t interface);

// Who has `port`, in words.
std::string describe_port_holder(std::uint16_t port);

}  // namespace anyverbs::os
