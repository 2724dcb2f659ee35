#include "wsk/sender.h"

#include <utility>

#include "wsk/client.h"

namespace anyverbs::wsk {
namespace {

constexpr std::uint8_t kDefaultHops = 128;
// A stream commits packets as fast as they leave, and Windows stops the machine if one processor
// stays at DISPATCH_LEVEL for long.
constexpr std::size_t kSendsPerCall = 64;

}  // namespace

Sender::Sender(ndk::Provider& provider, const SocketSet& sockets, std::uint16_t port,
               wire::Icrc icrc)
    : provider_{provider},
      sockets_{sockets},
      port_{port},
      icrc_{icrc},
      raw_{sockets.raw != nullptr ? Raw::kUntried : Raw::kRefused} {
  KeInitializeSpinLock(&lock_);
  KeInitializeEvent(&released_, NotificationEvent, FALSE);
}

Sender::~Sender() {
  if (--holds_ != 0) KeWaitForSingleObject(&released_, Executive, KernelMode, FALSE, nullptr);
  // The last completion has yet to return, and the driver may be about to unload.
  KeFlushQueuedDpcs();
  for (Buffer& buffer : buffers_) {
    if (buffer.irp != nullptr) IoFreeIrp(buffer.irp);
    if (buffer.data.Mdl != nullptr) IoFreeMdl(buffer.data.Mdl);
  }
}

NTSTATUS Sender::start() {
  for (Buffer& buffer : buffers_) {
    buffer.sender = this;
    buffer.irp = IoAllocateIrp(1, FALSE);
    buffer.data.Mdl =
        IoAllocateMdl(buffer.bytes.data(), buffer.bytes.size(), FALSE, FALSE, nullptr);
    if (buffer.irp == nullptr || buffer.data.Mdl == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
    MmBuildMdlForNonPagedPool(buffer.data.Mdl);
    buffer.next = std::exchange(free_, &buffer);
  }
  return thread_.start<&Sender::work>(*this);
}

void Sender::stop() {
  stopping_ = true;
  thread_.join();
}

void Sender::work() {
  for (thread_.sleep(); !stopping_; thread_.sleep()) {
    if (made_room_.exchange(false)) provider_.on_room();
    send_committed(handed_over_.exchange(false));
  }
}

std::byte* Sender::reserve(const wire::Route& route, std::uint32_t bytes) {
  if (reserved_ == nullptr) {
    KeAcquireSpinLockAtDpcLevel(&lock_);
    reserved_ = free_;
    if (reserved_ != nullptr) {
      free_ = reserved_->next;
    } else {
      owes_room_ = true;
    }
    KeReleaseSpinLockFromDpcLevel(&lock_);
    if (reserved_ == nullptr) return nullptr;
  }
  reserved_->route = route;
  reserved_->packet_bytes = bytes;
  reserved_->was_refused_raw = false;
  return reserved_->packet();
}

void Sender::commit() { enqueue(*std::exchange(reserved_, nullptr)); }

void Sender::enqueue(Buffer& buffer) {
  buffer.next = nullptr;
  KIRQL irql;
  KeAcquireSpinLock(&lock_, &irql);
  *std::exchange(committed_end_, &buffer.next) = &buffer;
  KeReleaseSpinLock(&lock_, irql);
}

// Null if there are none, or if another caller is sending and will come to them.
Sender::Buffer* Sender::take_committed(bool is_sending) {
  Buffer* taken = nullptr;
  KIRQL irql;
  KeAcquireSpinLock(&lock_, &irql);
  if (is_sending || !sending_) {
    taken = std::exchange(committed_, nullptr);
    committed_end_ = &committed_;
    sending_ = taken != nullptr;
  }
  KeReleaseSpinLock(&lock_, irql);
  return taken;
}

void Sender::flush() { send_committed(false); }

void Sender::send_committed(bool is_sending) {
  for (std::size_t sent = 0; sent < kSendsPerCall; is_sending = true) {
    Buffer* next = take_committed(is_sending);
    if (next == nullptr) return;
    for (; next != nullptr; ++sent) send(*std::exchange(next, next->next));
  }
  handed_over_ = true;
  thread_.wake();
}

// The system fills in the IP header's checksum. RoCEv2 sends none for UDP.
void Sender::Buffer::write_raw_headers(std::uint16_t port) {
  constexpr std::size_t kIdOffset = 4;
  wire::Route sent = route;
  if (sent.hop_limit == 0) sent.hop_limit = kDefaultHops;
  wire::write_ip_header(sent, packet_bytes, bytes.data());
  wire::store_big(&bytes[kIdOffset], kRawIpv4Id);
  const std::uint64_t ports = std::uint32_t{port} << 16 | port;
  const std::uint64_t udp_bytes = wire::kUdpBytes + packet_bytes + wire::kIcrcBytes;
  wire::store_big(&bytes[wire::kIpv4Bytes], ports << 32 | udp_bytes << 16);
}

// The ICRC covers the source address, so the routing table must not choose it.
ULONG Sender::Buffer::write_source() {
  if (route.source.is_v4()) {
    source.header = {WSA_CMSG_LEN(sizeof source.ipv4), IPPROTO_IP, IP_PKTINFO};
    source.ipv4 = {std::bit_cast<IN_ADDR>(route.source.words()[3]), 0};
    return WSA_CMSG_SPACE(sizeof source.ipv4);
  }
  source.header = {WSA_CMSG_LEN(sizeof source.ipv6), IPPROTO_IPV6, IPV6_PKTINFO};
  source.ipv6 = {std::bit_cast<IN6_ADDR>(route.source), route.scope};
  return WSA_CMSG_SPACE(sizeof source.ipv6);
}

void Sender::send(Buffer& buffer) {
  const wire::Route& route = buffer.route;
  const bool raw = route.source.is_v4() && !route.source.is_loopback() && !buffer.was_refused_raw &&
                   raw_.load(std::memory_order_relaxed) != Raw::kRefused;
  WSK_SOCKET* socket = route.source.is_v4() ? sockets_.ipv4 : sockets_.ipv6;
  if (raw) socket = sockets_.raw;
  if (socket == nullptr) return give_back(buffer);

  // Through a UDP socket the ID is unknown. AnyVerbs' receivers solve for it.
  const wire::Bytes packet{buffer.packet(), buffer.packet_bytes};
  wire::store_little(buffer.packet() + packet.size(),
                     icrc_.compute({route, port_, port_}, kRawIpv4Id, packet));
  buffer.raw = raw;
  buffer.remote = socket_address(route.destination, port_, route.scope);
  buffer.data.Offset = raw ? 0 : kRawHeaderBytes;
  buffer.data.Length = kRawHeaderBytes + packet.size() + wire::kIcrcBytes - buffer.data.Offset;
  if (raw) buffer.write_raw_headers(port_);
  const ULONG control_bytes = raw ? 0 : buffer.write_source();

  IoReuseIrp(buffer.irp, STATUS_UNSUCCESSFUL);
  IoSetCompletionRoutine(buffer.irp, on_sent, &buffer, TRUE, TRUE, TRUE);
  ++holds_;
  calls_of(socket).WskSendTo(socket, &buffer.data, 0, reinterpret_cast<SOCKADDR*>(&buffer.remote),
                             control_bytes, raw ? nullptr : &buffer.source.header, buffer.irp);
}

NTSTATUS Sender::on_sent(DEVICE_OBJECT*, IRP* irp, void* buffer) {
  Buffer& sent = *static_cast<Buffer*>(buffer);
  Sender& sender = *sent.sender;
  sender.finish(sent, irp->IoStatus.Status);
  if (--sender.holds_ == 0) KeSetEvent(&sender.released_, IO_NO_INCREMENT, FALSE);
  return STATUS_MORE_PROCESSING_REQUIRED;
}

// A packet that was not sent is lost like any other, and the engine sends it again.
void Sender::finish(Buffer& buffer, NTSTATUS status) {
  const bool is_trial = buffer.raw && raw_.load(std::memory_order_relaxed) == Raw::kUntried;
  const bool is_refusal = status == STATUS_ACCESS_DENIED || status == STATUS_NOT_SUPPORTED ||
                          status == STATUS_INVALID_PARAMETER;
  if (is_trial && is_refusal) {
    // The destination may be to blame. It is the raw socket only if UDP does better.
    buffer.was_refused_raw = true;
    enqueue(buffer);
    return thread_.wake();
  }
  if (status == STATUS_FILE_FORCED_CLOSED) {
    has_failed_ = true;
  } else if (!NT_SUCCESS(status)) {
    if (status != STATUS_CANCELLED) {
      unsent_("a packet could not be sent: check the route and the MTU", status);
    }
  } else if (is_trial) {
    raw_ = Raw::kWorks;
  } else if (Raw untried = Raw::kUntried;
             buffer.was_refused_raw && raw_.compare_exchange_strong(untried, Raw::kRefused)) {
    raw_refused_("the raw socket does not send, so cards and Linux will drop our IPv4",
                 STATUS_NOT_SUPPORTED);
  }
  give_back(buffer);
}

void Sender::give_back(Buffer& buffer) {
  KIRQL irql;
  KeAcquireSpinLock(&lock_, &irql);
  buffer.next = std::exchange(free_, &buffer);
  const bool owed_room = std::exchange(owes_room_, false);
  KeReleaseSpinLock(&lock_, irql);
  if (!owed_room) return;
  made_room_ = true;
  thread_.wake();
}

}  // namespace anyverbs::wsk
