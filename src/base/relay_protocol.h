// What `anyverbs relay` and anyverbs.sys say to each other. Both are little-endian. Neither trusts
// the other's bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/ip_address.h"

namespace anyverbs::relay {

// Raise it with any change to this file's layouts or rules. Hello and its code never change.
inline constexpr std::uint32_t kVersion = 1;

// Only administrators may open it, and one at a time: a second gets STATUS_SHARING_VIOLATION.
// Closing it takes the addresses away and cancels the fetches.
inline constexpr wchar_t kPath[] = L"\\\\.\\AnyVerbsRelay";
inline constexpr wchar_t kDeviceName[] = L"\\Device\\AnyVerbsRelay";
inline constexpr wchar_t kLinkName[] = L"\\DosDevices\\AnyVerbsRelay";

// FILE_DEVICE_UNKNOWN, with read and write access, METHOD_BUFFERED.
constexpr std::uint32_t control_code(std::uint32_t function) {
  return 0x22U << 16 | 3U << 14 | (0x800 + function) << 2;
}

// In and out: a Hello. The driver always answers with its own. It refuses the other codes until the
// versions have matched, and then queues a notice for each listener that it has.
inline constexpr std::uint32_t kHello = control_code(0);
// In: up to kMaxAddresses of Address, which replace the earlier ones.
inline constexpr std::uint32_t kSetAddresses = control_code(1);
// In: a batch of packets. If it is malformed, or has a notice, none is delivered.
inline constexpr std::uint32_t kDeliver = control_code(2);
// Out: a batch, into room for kBatchBytes. It pends until there is a record. Several may pend, and
// the oldest is filled first. Any failure ends the relay.
inline constexpr std::uint32_t kFetch = control_code(3);

inline constexpr std::size_t kMaxAddresses = 64;
inline constexpr std::size_t kBatchBytes = std::size_t{128} << 10;
// A packet runs from its BTH to the end of its padded payload, without the ICRC.
inline constexpr std::uint32_t kMinPacketBytes = 12;
inline constexpr std::uint32_t kMaxPacketBytes = 4096 + 64;

constexpr bool is_packet_size(std::size_t bytes) {
  return bytes >= kMinPacketBytes && bytes <= kMaxPacketBytes && bytes % 4 == 0;
}

struct Hello {
  std::uint32_t version = kVersion;
};

// As ndk::LocalAddress.
struct Address {
  IpAddress address;
  std::uint32_t interface_index = 0;
  std::uint32_t roce_mtu = 1024;

  bool operator==(const Address&) const = default;
  constexpr bool is_valid() const {
    return !address.is_unspecified() && !address.is_multicast() && roce_mtu >= 256 &&
           roce_mtu <= 4096 && (roce_mtu & (roce_mtu - 1)) == 0;
  }
};

// As wire::Route, which this layer cannot see: `Route::from(route)`, `route.as<wire::Route>()`.
struct Route {
  IpAddress source;
  IpAddress destination;
  std::uint32_t scope = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 0;
  std::uint16_t reserved = 0;

  bool operator==(const Route&) const = default;

  template <class Other>
  static constexpr Route from(const Other& r) {
    return {r.source, r.destination, r.scope, r.traffic_class, r.hop_limit};
  }
  template <class Other>
  constexpr Other as() const {
    return {source, destination, scope, traffic_class, hop_limit};
  }
};

// The arguments of ndk::Transport::on_listener.
struct Listener {
  IpAddress address;
  std::uint16_t port = 0;
  std::uint8_t listens = 0;  // 0 or 1.
  std::uint8_t reserved = 0;
};

enum class Kind : std::uint16_t { kPacket = 1, kListener = 2 };

// A batch is records end to end, with no alignment. Each is this, and then a Route and a packet, or
// a Listener.
struct RecordHeader {
  Kind kind;
  std::uint16_t body_bytes;
};

static_assert(sizeof(Hello) == 4 && sizeof(Address) == 24 && sizeof(Route) == 40 &&
              sizeof(Listener) == 20 && sizeof(RecordHeader) == 4);

constexpr std::size_t packet_record_bytes(std::size_t packet_bytes) {
  return sizeof(RecordHeader) + sizeof(Route) + packet_bytes;
}
inline constexpr std::size_t kListenerRecordBytes = sizeof(RecordHeader) + sizeof(Listener);

struct Record {
  Kind kind = Kind::kPacket;
  Route route;                        // Of a packet.
  std::span<const std::byte> packet;  // Within the batch.
  Listener listener;                  // Of a notice.
};

class Reader {
 public:
  explicit Reader(std::span<const std::byte> batch) : rest_{batch} {}

  // False at the end, or at a malformed record, which at_end() tells apart.
  [[nodiscard]] bool next(Record& record) {
    RecordHeader header;
    if (rest_.size() < sizeof header) return false;
    std::memcpy(&header, rest_.data(), sizeof header);
    if (header.body_bytes > rest_.size() - sizeof header) return false;
    if (!read_body(header.kind, rest_.subspan(sizeof header, header.body_bytes), record)) {
      return false;
    }
    record.kind = header.kind;
    rest_ = rest_.subspan(sizeof header + header.body_bytes);
    return true;
  }
  bool at_end() const { return rest_.empty(); }
  std::size_t bytes_left() const { return rest_.size(); }

 private:
  static bool read_body(Kind kind, std::span<const std::byte> body, Record& record) {
    if (kind == Kind::kListener) {
      if (body.size() != sizeof(Listener)) return false;
      std::memcpy(&record.listener, body.data(), sizeof(Listener));
      return record.listener.listens <= 1 && record.listener.reserved == 0;
    }
    if (kind != Kind::kPacket || body.size() < sizeof(Route) ||
        !is_packet_size(body.size() - sizeof(Route))) {
      return false;
    }
    std::memcpy(&record.route, body.data(), sizeof(Route));
    record.packet = body.subspan(sizeof(Route));
    return record.route.reserved == 0 &&
           record.route.source.is_v4() == record.route.destination.is_v4();
  }

  std::span<const std::byte> rest_;
};

// Whether a batch is fit for kDeliver.
inline bool holds_only_packets(std::span<const std::byte> batch) {
  Reader reader{batch};
  for (Record record; reader.next(record);) {
    if (record.kind != Kind::kPacket) return false;
  }
  return reader.at_end();
}

class Writer {
 public:
  Writer() = default;
  explicit Writer(std::span<std::byte> room) : room_{room} {}

  // Where the packet goes; it counts only once commit() follows. Null if there is no room, or no
  // packet has that size.
  [[nodiscard]] std::byte* reserve(const Route& route, std::size_t packet_bytes) {
    reserved_ = 0;
    if (!is_packet_size(packet_bytes)) return nullptr;
    return begin(Kind::kPacket, route, packet_bytes);
  }
  void commit() {
    used_ += reserved_;
    reserved_ = 0;
  }

  [[nodiscard]] bool add(const Route& route, std::span<const std::byte> packet) {
    std::byte* to = reserve(route, packet.size());
    if (to == nullptr) return false;
    std::memcpy(to, packet.data(), packet.size());
    commit();
    return true;
  }
  [[nodiscard]] bool add(const Listener& listener) {
    if (begin(Kind::kListener, listener, 0) == nullptr) return false;
    commit();
    return true;
  }

  std::span<const std::byte> written() const { return room_.first(used_); }
  bool empty() const { return used_ == 0; }
  void clear() { used_ = reserved_ = 0; }

 private:
  template <class Fixed>
  std::byte* begin(Kind kind, const Fixed& fixed, std::size_t more) {
    const RecordHeader header{kind, static_cast<std::uint16_t>(sizeof fixed + more)};
    if (sizeof header + header.body_bytes > room_.size() - used_) return nullptr;
    std::byte* to = room_.data() + used_;
    std::memcpy(to, &header, sizeof header);
    std::memcpy(to + sizeof header, &fixed, sizeof fixed);
    reserved_ = sizeof header + header.body_bytes;
    return to + sizeof header + sizeof fixed;
  }

  std::span<std::byte> room_;
  std::size_t used_ = 0;
  std::size_t reserved_ = 0;
};

}  // namespace anyverbs::relay
