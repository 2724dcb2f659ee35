#include "soft/roce/sender.h"

#include "os/clock.h"
#include "os/guarded_memory.h"
#include "os/interfaces.h"
#include "soft/local/block.h"
#include "support/roce_port.h"
#include "support/settings.h"

namespace anyverbs::soft::roce {
namespace {

using Sent = os::UdpSender::Sent;

constexpr engine::Nanoseconds kBetweenComplaints = 5000 * engine::kMillisecond;

template <class Access>
bool guarded(Access& access) {
  return os::guarded_call([](void* closure) { (*static_cast<Access*>(closure))(); }, &access);
}

}  // namespace

Sender::Sender(std::uint16_t port, anyverbs_device_counters& counters)
    : counters_{counters}, envelope_{.destination_port = port} {}

Status Sender::prepare(const wire::Route& route) {
  const Source source{route.source, route.scope};
  if (sockets_.contains(source)) return {};
  Result<os::UdpSender> socket =
      os::UdpSender::open(route.source, route.scope,
                          {.loop = settings().link == LinkChoice::kUdp, .raw = settings().raw});
  if (!socket) return socket.error();
  sockets_[source] = std::move(*socket);
  return {};
}

void Sender::explain_silence(const wire::Route& route) {
  if (route.source == route.destination) return;
  if (!std::exchange(explained_silence_, true)) {
    log(LogLevel::kWarn,
        "%s does not answer: if its program is running, check that the firewalls of both hosts let "
        "in UDP port %u",
        os::to_text(route.destination).data(), envelope_.destination_port);
  }
  suspect_ipv4_id(route);
}

void Sender::suspect_ipv4_id(const wire::Route& route) {
  if (explained_ipv4_id_ || !route.source.is_v4() || route.source.is_loopback()) return;
  const auto socket = sockets_.find({route.source, route.scope});
  if (socket == sockets_.end() || socket->second.knows_ipv4_ids()) return;
  explained_ipv4_id_ = true;
  log(LogLevel::kWarn,
      "if %s is an RDMA card or Linux Soft-RoCE, it drops what we send: the ICRC covers the IPv4 "
      "ID, which Windows sets without telling us. Run as administrator, so that a raw socket can "
      "be used%s; or use IPv6; or run AnyVerbs on the peer too",
      os::to_text(route.destination).data(), settings().raw ? "" : ", and unset ANYVERBS_RAW");
}

std::shared_ptr<engine::Link> Sender::hold_link(const IpAddress& host) {
  std::shared_ptr<Link> link = links_[host].lock();
  if (!link) {
    links_[host] = link = std::make_shared<Link>(*this, kWindowBytes);
    std::erase_if(links_, [](const auto& entry) { return entry.second.expired(); });
  }
  return link;
}

std::byte* Sender::start_packet(const wire::Route& route, const wire::Header& header,
                                std::uint32_t payload_bytes) {
  started_bytes_ = wire::packet_bytes(header.opcode, payload_bytes) + wire::kIcrcBytes;
  // A host steers a whole batch to one process, so a batch keeps to one block of queue pairs.
  const std::uint32_t block = local::block_of(header.destination_qp);
  if (count_ == 0 || started_bytes_ > segment_bytes_ || bytes_ != count_ * segment_bytes_ ||
      bytes_ + started_bytes_ > buffer_.size() || block != block_ || route != envelope_.route) {
    flush();
    start_batch(route);
    block_ = block;
    segment_bytes_ = started_bytes_;
  }
  started_payload_ = {wire::encode(header, payload_bytes, &buffer_[bytes_]), payload_bytes};
  return started_payload_.data();
}

void Sender::start_batch(const wire::Route& route) {
  if (socket_ != nullptr && route == envelope_.route) return;
  socket_ = &sockets_.find({route.source, route.scope})->second;
  envelope_.route = route;
  envelope_.source_port = socket_->port();
}

void Sender::finish_packet() {
  seal({&buffer_[bytes_], started_bytes_}, count_);
  add_to_batch();
}

// The multiplier bounds the ICRC, so the copy comes for nothing.
bool Sender::finish_packet_from(const std::byte* source) {
  if (started_payload_.size() % 4 != 0) return false;
  auto fill_and_seal = [this, source] {
    const std::span packet{&buffer_[bytes_], started_bytes_ - wire::kIcrcBytes};
    wire::store_little(packet.data() + packet.size(),
                       icrc_.compute_and_fill(envelope_, socket_->ipv4_id(count_), packet,
                                              started_payload_.data(), source));
  };
  if (!guarded(fill_and_seal)) return false;
  add_to_batch();
  return true;
}

std::uint32_t Sender::send_run(const wire::Route& route, wire::Header header,
                               std::uint32_t payload_bytes, std::uint32_t count,
                               const std::byte* source) {
  const std::size_t header_bytes = start_packet(route, header, payload_bytes) - &buffer_[bytes_];
  if (started_bytes_ != segment_bytes_) return 0;
  count = std::min({count, os::UdpSender::kMaxSegments - count_,
                    (os::UdpSender::kMaxBytes - bytes_) / segment_bytes_});
  std::byte* const first = &buffer_[bytes_];
  for (std::uint32_t index = 1; index < count; ++index) {
    header.psn = header.psn + 1;
    header.address += payload_bytes;
    wire::encode(header, payload_bytes, first + std::size_t{index} * segment_bytes_);
  }
  auto fill_and_seal = [&] {
    std::array<std::uint16_t, os::UdpSender::kMaxSegments> ids;
    for (std::uint32_t index = 0; index < count; ++index)
      ids[index] = socket_->ipv4_id(count_ + index);
    icrc_.fill_and_seal_run(envelope_, {ids.data(), count}, first, header_bytes, payload_bytes,
                            source);
  };
  if (!guarded(fill_and_seal)) return 0;
  add_to_batch(count);
  return count;
}

void Sender::add_to_batch(std::uint32_t packets) {
  bytes_ += packets * started_bytes_;
  count_ += packets;
  if (count_ == os::UdpSender::kMaxSegments) send_batch();
}

void Sender::seal(std::span<std::byte> datagram, std::uint32_t index) const {
  const std::span packet = datagram.first(datagram.size() - wire::kIcrcBytes);
  wire::store_little(&datagram[packet.size()],
                     icrc_.compute(envelope_, socket_->ipv4_id(index), packet));
}

[[gnu::noinline]] void Sender::send_batch() {
  const wire::Route& route = envelope_.route;
  const os::UdpSender::Target target{route.destination, envelope_.destination_port, route.scope,
                                     route.traffic_class, route.hop_limit};
  const std::span batch{buffer_.data(), bytes_};
  const Sent sent = socket_->send(target, batch, segment_bytes_);
  if (sent == Sent::kNotTogether) {
    for (std::uint32_t at = 0; at < bytes_; at += segment_bytes_) {
      const std::span datagram = batch.subspan(at, std::min(segment_bytes_, bytes_ - at));
      seal(datagram, 0);
      const Sent alone = socket_->send(target, datagram, segment_bytes_);
      if (alone != Sent::kYes) note_failure(alone, 1);
    }
  } else if (sent != Sent::kYes) {
    note_failure(sent, count_);
  }
  count_ = bytes_ = 0;
  ++batches_sent_;
}

void Sender::note_failure(Sent sent, std::uint32_t packets) {
  counters_.unsent += packets;
  // A full queue or a firewall's drop is ordinary loss.
  if (sent == Sent::kNo || os::now() < quiet_until_) return;
  quiet_until_ = os::now() + kBetweenComplaints;
  const os::AddressText source = os::to_text(envelope_.route.source);
  const os::AddressText destination = os::to_text(envelope_.route.destination);
  if (sent == Sent::kTooLong) {
    log(LogLevel::kWarn,
        "a packet of %u bytes does not fit the network's MTU to %s: lower the path MTU",
        segment_bytes_, destination.data());
  } else {
    log(LogLevel::kWarn, "there is no route from %s to %s", source.data(), destination.data());
  }
}

}  // namespace anyverbs::soft::roce
