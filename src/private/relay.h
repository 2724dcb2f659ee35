// How `anyverbs relay` has the soft device carry the driver's packets. Batches are those of
// base/relay_protocol.h. Every call is thread-safe, throws nothing and waits for no peer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/relay_protocol.h"
#include "base/result.h"
#include "private/table.h"

namespace anyverbs::relay {

inline constexpr std::uint32_t kEntryVersion = table::kVersion << 16 | kVersion;

// This process's hold on the driver's block of queue pair numbers.
struct Station;

// Rung when packets begin to wait for the driver, and when addresses may have changed. It is rung
// on any thread, under the device's lock, and must make none of the calls below.
struct Bell {
  void (*ring)(void* context) noexcept = nullptr;
  void* context = nullptr;
};

struct Collected {
  std::size_t bytes = 0;
  bool more = false;  // If so, the bell will not ring for it.
  bool addresses_changed = false;
};

struct Entry {
  // Opens the RoCEv2 port. kBusy if the host has a relay already.
  Result<Station*> (*open)(Bell bell) noexcept;
  void (*close)(Station* station) noexcept;

  // The host's, of interfaces that are up. Returns how many it has written.
  Result<std::size_t> (*addresses)(Station* station,
                                   std::span<Address, kMaxAddresses> into) noexcept;
  // Takes the oldest batch that waits for the driver, if there is one.
  Result<Collected> (*collect)(Station* station, std::span<std::byte, kBatchBytes> into) noexcept;
  // Sends the driver's packets and heeds its notices, up to the first malformed record.
  Status (*submit)(Station* station, std::span<const std::byte> batch) noexcept;
};

}  // namespace anyverbs::relay

// Null unless `version` is the kEntryVersion that libibverbs was built with.
extern "C" const anyverbs::relay::Entry* anyverbs_private_relay(std::uint32_t version);
