// Stands in for a real link. It has no shortcuts, and gives each packet to the tap, which hands
// back those that are to leave.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "engine/link.h"
#include "os/clock.h"

namespace anyverbs::soft::tap {

class Tap;

// A packet that is kept for later, from its BTH to its pad.
struct Parcel {
  // What it takes of memory, roughly.
  std::size_t weight() const { return 2 * sizeof *this + bytes.size(); }

  wire::Route route;
  wire::Header header;
  std::vector<std::byte> bytes;
  bool routed = true;  // These two are as for Inbox::deliver.
  bool from_wire = false;
};

class Link final : public engine::Link, public std::enable_shared_from_this<Link> {
 public:
  // For connected queue pairs.
  Link(Tap& tap, std::shared_ptr<engine::Link> real);
  // For datagrams: to the wire, or else to that block on this host.
  Link(Tap& tap, bool local, std::uint32_t block);

  // Puts it on the real link, or keeps it until that has room. False if it had to be kept.
  bool send(Parcel parcel);
  // False if some are still kept.
  bool send_waiting();

  std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                          std::uint32_t payload_bytes) override;
  void finish_packet() override;
  engine::Nanoseconds now() override { return os::now(); }
  const engine::Link& carrier() const override { return real_ ? *real_ : engine::Link::carrier(); }
  bool peer_is_behind() override { return real_ && real_->peer_is_behind(); }

  std::size_t delayed_bytes = 0;  // The weight of its parcels that the tap has.

 private:
  bool put(const Parcel& parcel);

  Tap& tap_;
  std::shared_ptr<engine::Link> real_;
  std::uint32_t block_ = 0;
  Parcel started_;
  std::deque<Parcel> waiting_;
};

}  // namespace anyverbs::soft::tap
