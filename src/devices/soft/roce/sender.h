// Puts packets on the wire, as many as it can in each system call.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>

#include "engine/link.h"
#include "os/clock.h"
#include "os/udp_sender.h"
#include "soft/inbox.h"
#include "wire/icrc.h"

namespace anyverbs::soft::roce {

class Sender {
 public:
  class Link final : public engine::Link {
   public:
    Link(Sender& sender, std::uint32_t window_bytes)
        : engine::Link{{.window_bytes = window_bytes, .batch_bytes = os::UdpSender::kMaxBytes}},
          sender_{sender} {}

    std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                            std::uint32_t payload_bytes) override {
      return sender_.start_packet(route, header, payload_bytes);
    }
    void finish_packet() override { sender_.finish_packet(); }
    bool finish_packet_from(const std::byte* source) override {
      return sender_.finish_packet_from(source);
    }
    std::uint32_t send_run(const wire::Route& route, const wire::Header& first,
                           std::uint32_t payload_bytes, std::uint32_t count,
                           const std::byte* source) override {
      return sender_.send_run(route, first, payload_bytes, count, source);
    }
    engine::Nanoseconds now() override { return os::now(); }

   private:
    Sender& sender_;
  };

  Sender(std::uint16_t port, anyverbs_device_counters& counters);

  // Opens the socket for a route's source, if it is not open yet.
  Status prepare(const wire::Route& route);
  // For connected queue pairs. Those to one host share a link, and so a send window.
  std::shared_ptr<engine::Link> hold_link(const IpAddress& host);
  engine::Link& datagram_link() { return datagram_link_; }

  // Each says once why the peer on this route might not answer: the first for one that has been
  // silent, the second for one that is not AnyVerbs, if we cannot know our IPv4 IDs.
  void explain_silence(const wire::Route& route);
  void suspect_ipv4_id(const wire::Route& route);

  std::uint32_t batches_sent() const { return batches_sent_; }
  bool has_unflushed() const { return count_ != 0; }
  void flush() {
    if (has_unflushed()) send_batch();
  }

 private:
  using Source = std::pair<IpAddress, std::uint32_t>;

  std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                          std::uint32_t payload_bytes);
  void finish_packet();
  bool finish_packet_from(const std::byte* source);
  std::uint32_t send_run(const wire::Route& route, wire::Header header, std::uint32_t payload_bytes,
                         std::uint32_t count, const std::byte* source);
  void add_to_batch(std::uint32_t packets = 1);
  void start_batch(const wire::Route& route);
  void seal(std::span<std::byte> datagram, std::uint32_t index) const;
  void send_batch();
  void note_failure(os::UdpSender::Sent sent, std::uint32_t packets);

  anyverbs_device_counters& counters_;
  wire::Icrc icrc_;
  Link datagram_link_{*this, 0};
  std::map<IpAddress, std::weak_ptr<Link>> links_;
  std::map<Source, os::UdpSender> sockets_;
  engine::Nanoseconds quiet_until_ = 0;
  bool explained_silence_ = false;
  bool explained_ipv4_id_ = false;

  // The batch. All of its datagrams but the last have one size.
  wire::Envelope envelope_;
  const os::UdpSender* socket_ = nullptr;
  std::uint32_t block_ = 0;
  std::uint32_t count_ = 0;
  std::uint32_t bytes_ = 0;
  std::uint32_t segment_bytes_ = 0;
  std::uint32_t started_bytes_ = 0;
  std::span<std::byte> started_payload_;
  std::uint32_t batches_sent_ = 0;
  alignas(64) std::array<std::byte, os::UdpSender::kMaxBytes> buffer_;
};

}  // namespace anyverbs::soft::roce
