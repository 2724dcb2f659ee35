// How a service id and private data travel. A soft device carries both as they are. Any other has
// only what rdma_cm has: a port, and less data.
#pragma once

#include "adapter.h"
#include "common/connection.h"

namespace anyverbs::ibal {

using frontend::Bytes;
using frontend::Connection;

// Room for that of any message. What was not sent is zero.
using PrivateData = std::array<std::uint8_t, IB_RTU_PDATA_SIZE>;

PrivateData padded(Bytes data);

// How much private data a message holds.
struct Room {
  std::size_t on_soft;
  std::size_t on_others = 0;
};

// Gives the part of the program's data that must be sent, or refuses it.
Status fit(const std::uint8_t* data, std::size_t length, Room room, bool is_soft, Bytes& fitted);

class ServiceId {
 public:
  ServiceId(ib_net64_t id, bool is_datagram) : id_{id}, is_datagram_{is_datagram} {}
  bool operator==(const ServiceId&) const = default;

  ib_net64_t value() const { return id_; }
  bool is_datagram() const { return is_datagram_; }
  std::uint16_t port(bool is_soft) const;
  frontend::IdOptions options(bool is_soft) const;

  // What a request is to carry.
  Status wrap(const std::uint8_t* data, std::size_t length, bool is_soft,
              std::vector<std::byte>& wrapped) const;
  // Nothing if the request is for another id that has the same port.
  std::optional<PrivateData> unwrap(const Connection& request, bool is_soft) const;

 private:
  bool is_in_tcp_range() const;

  ib_net64_t id_;
  bool is_datagram_;
};

}  // namespace anyverbs::ibal
