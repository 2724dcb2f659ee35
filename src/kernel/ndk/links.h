// The engine's way to the transport.
#pragma once

#include <atomic>

#include "engine/link.h"
#include "ndk/pool.h"
#include "ndk/transport.h"

namespace anyverbs::ndk {

engine::Nanoseconds now();

// It needs the host's lock, but for flush().
class Links final : public engine::Network {
 public:
  // Queue pairs to one host share a link, and so a send window.
  class Link final : public engine::Link, public Pooled {
   public:
    Link(Links& links, const IpAddress& peer);

   private:
    friend class Links;

    std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                            std::uint32_t payload_bytes) override {
      return links_.start_packet(route, header, payload_bytes);
    }
    void finish_packet() override { links_.finish_packet(); }
    engine::Nanoseconds now() override { return ndk::now(); }

    Links& links_;
    IpAddress peer_;
    std::uint32_t users_ = 0;
    Hook<Link> hook_{this};
  };

  // Null if there is no room.
  Link* hold(const IpAddress& peer);
  static void release(Link& link);

  void announce(const IpAddress& address, std::uint16_t port, bool listens);
  // What the one before has not been told to flush is lost.
  void set_transport(Transport* transport) {
    transport_ = transport;
    has_unflushed_ = false;
  }

  // As engine::Link's.
  std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                          std::uint32_t payload_bytes);
  void finish_packet();

  // One caller flushes for all, so a transport that delivers at once cannot nest calls without end.
  // Unless this gives null, pass what it gives to flush() once the lock is released.
  Transport* claim_flush();
  void flush(Transport& transport);
  bool is_flushing() const { return flushes_wanted_.load() != 0; }

 private:
  // NDKPI has no datagrams.
  engine::Link* link_to(const engine::Destination&, std::uint32_t) override { return nullptr; }

  Transport* transport_ = nullptr;
  List<Link> held_;
  bool has_unflushed_ = false;
  std::atomic<std::uint32_t> flushes_wanted_{0};
  std::array<std::byte, wire::kMaxHeaderBytes + wire::kMaxRoceMtu> nowhere_;
};

}  // namespace anyverbs::ndk
