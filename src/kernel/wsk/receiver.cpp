#include "wsk/receiver.h"

#include <algorithm>
#include <cstring>

namespace anyverbs::wsk {
namespace {

constexpr ULONG kMappingNoExecute = 0x4000'0000;

template <class Info>
bool read_control(const CMSGHDR& header, INT level, INT type, Info& info) {
  if (header.cmsg_level != level || header.cmsg_type != type ||
      header.cmsg_len < WSA_CMSG_LEN(sizeof info)) {
    return false;
  }
  std::memcpy(&info, WSA_CMSG_DATA(&header), sizeof info);
  return true;
}

bool find_destination(const WSK_DATAGRAM_INDICATION& datagram, wire::Route& route) {
  const auto* const control = reinterpret_cast<const std::byte*>(datagram.ControlInfo);
  for (std::size_t at = 0; at + sizeof(CMSGHDR) <= datagram.ControlInfoLength;) {
    const auto& header = *reinterpret_cast<const CMSGHDR*>(control + at);
    if (header.cmsg_len < sizeof header || header.cmsg_len > datagram.ControlInfoLength - at) break;
    if (IN_PKTINFO info; read_control(header, IPPROTO_IP, IP_PKTINFO, info)) {
      route.destination = ip_of(info.ipi_addr);
      return true;
    }
    if (IN6_PKTINFO info; read_control(header, IPPROTO_IPV6, IPV6_PKTINFO, info)) {
      route.destination = ip_of(info.ipi6_addr);
      route.scope = route.source.is_v6_link_local() ? info.ipi6_ifindex : 0;
      return true;
    }
    at += WSA_CMSGHDR_ALIGN(header.cmsg_len);
  }
  return false;
}

}  // namespace

constinit const WSK_CLIENT_DATAGRAM_DISPATCH Receiver::kCallbacks{on_datagrams};

NTSTATUS Receiver::on_datagrams(void* self, ULONG flags, WSK_DATAGRAM_INDICATION* list) {
  Receiver& receiver = *static_cast<Receiver*>(self);
  if (list == nullptr) {
    receiver.has_failed_ = true;
  } else if ((flags & (MSG_BCAST | MSG_MCAST)) == 0) {
    receiver.receive(list);
  }
  return STATUS_SUCCESS;
}

// Each packet is held until the next good one is found, as only then is it known to have another
// after it.
void Receiver::receive(const WSK_DATAGRAM_INDICATION* list) {
  Arrival held;
  const auto hand_over = [&](bool more) {
    if (!held.bytes.empty()) provider_.receive(held.route, held.bytes, more);
    release(held);
  };
  for (; list != nullptr; list = list->Next) {
    Arrival arrival;
    if (check(*list, arrival)) {
      hand_over(true);
      held = arrival;
    } else {
      release(arrival);
    }
  }
  hand_over(false);
}

// Leaves the packet, without its ICRC, in `arrival`.
bool Receiver::check(const WSK_DATAGRAM_INDICATION& datagram, Arrival& arrival) {
  const std::size_t size = datagram.Buffer.Length;
  if (size < wire::kBthBytes + wire::kIcrcBytes || size > wire::kMaxDatagramBytes ||
      size % 4 != 0) {
    malformed_("dropped a datagram whose size no RoCEv2 packet has", STATUS_INVALID_BUFFER_SIZE);
    return false;
  }
  wire::Route& route = arrival.route;
  route.source = ip_of(*datagram.RemoteAddress);
  if (!find_destination(datagram, route) || !gather(datagram.Buffer, arrival)) {
    unreadable_("dropped a datagram that could not be mapped, or came without its destination",
                STATUS_INSUFFICIENT_RESOURCES);
    return false;
  }
  // An IPv6 packet can claim to come from a mapped IPv4 address.
  const bool v4 = datagram.RemoteAddress->sa_family == AF_INET;
  if (route.source.is_v4() != v4 || route.destination.is_v4() != v4 ||
      !icrc_.verify({route, port_of(*datagram.RemoteAddress), port_}, kRawIpv4Id, arrival.bytes)) {
    corrupt_("dropped a packet whose ICRC is wrong", STATUS_CRC_ERROR);
    return false;
  }
  arrival.bytes = arrival.bytes.first(size - wire::kIcrcBytes);
  return true;
}

bool Receiver::gather(const WSK_BUF& buffer, Arrival& arrival) {
  std::size_t skipped = buffer.Offset;
  std::size_t gathered = 0;
  for (MDL* mdl = buffer.Mdl; mdl != nullptr && gathered < buffer.Length; mdl = mdl->Next) {
    const std::size_t has = MmGetMdlByteCount(mdl);
    if (skipped >= has) {
      skipped -= has;
      continue;
    }
    const auto* const start = static_cast<const std::byte*>(MmGetSystemAddressForMdlSafe(
        mdl, static_cast<MM_PAGE_PRIORITY>(NormalPagePriority | kMappingNoExecute)));
    if (start == nullptr) return false;
    const wire::Bytes piece{start + skipped, std::min(has - skipped, buffer.Length - gathered)};
    if (piece.size() == buffer.Length) {
      arrival.bytes = piece;
      return true;
    }
    if (arrival.room == nullptr) arrival.room = take_room();
    if (arrival.room == nullptr) return false;
    std::memcpy(&arrival.room->bytes[gathered], piece.data(), piece.size());
    gathered += piece.size();
    arrival.bytes = {arrival.room->bytes.data(), gathered};
    skipped = 0;
  }
  return gathered == buffer.Length;
}

Receiver::Room* Receiver::take_room() {
  for (Room& room : rooms_) {
    if (!room.taken.exchange(true, std::memory_order_acquire)) return &room;
  }
  return nullptr;
}

void Receiver::release(const Arrival& arrival) {
  if (arrival.room != nullptr) arrival.room->taken.store(false, std::memory_order_release);
}

}  // namespace anyverbs::wsk
