// The network's thread, and how datagrams are indicated.
#include "standin/fabric.h"

#include <algorithm>
#include <span>
#include <utility>

namespace standin {
namespace {

constexpr std::size_t kMostIndicated = 8;
constexpr INT kOtherControl = 21;  // IP_HOPLIMIT, and IPv6's.

// One datagram, in memory shaped as a network card may leave it.
class Indicated {
 public:
  Indicated(const Datagram& datagram, const Socket& socket, ULONG interface_index, unsigned shape)
      : remote_{socket_address(datagram.source, datagram.source_port, interface_index)} {
    std::span rest{datagram.payload};
    const ULONG offset = shape % 2 == 0 ? 42 : 0;
    const unsigned pieces = 1 + shape % 3;
    for (unsigned piece = 1; piece <= pieces; ++piece) {
      const std::size_t bytes = piece == pieces ? rest.size() : rest.size() / 3;
      add_piece(piece == 1 ? offset : 0, rest.first(bytes), piece == pieces ? shape % 5 : 0);
      rest = rest.subspan(bytes);
    }
    const INT level = socket.v4 ? IPPROTO_IP : IPPROTO_IPV6;
    if (shape % 4 == 1) add_control(level, kOtherControl, INT{datagram.hop_limit});
    const SOCKADDR_INET local = socket_address(datagram.destination, 0, 0);
    if (socket.packet_info && socket.v4) {
      add_control(level, IP_PKTINFO, IN_PKTINFO{local.Ipv4.sin_addr, interface_index});
    } else if (socket.packet_info) {
      add_control(level, IPV6_PKTINFO, IN6_PKTINFO{local.Ipv6.sin6_addr, interface_index});
    }
    indication = {nullptr,
                  {&pieces_.front().mdl, offset, datagram.payload.size()},
                  reinterpret_cast<CMSGHDR*>(control_.data()),
                  static_cast<ULONG>(control_.size()),
                  reinterpret_cast<SOCKADDR*>(&remote_)};
  }

  WSK_DATAGRAM_INDICATION indication;

 private:
  struct Piece {
    std::vector<std::byte> bytes;
    MDL mdl{};
  };

  void add_piece(std::size_t before, std::span<const std::byte> bytes, std::size_t after) {
    MDL* last = pieces_.empty() ? nullptr : &pieces_.back().mdl;
    Piece& piece = pieces_.emplace_back();
    piece.bytes.assign(before + bytes.size() + after, std::byte{0xEE});
    std::ranges::copy(bytes, piece.bytes.data() + before);
    piece.mdl.MdlFlags = MDL_PAGES_LOCKED;
    piece.mdl.StartVa = PAGE_ALIGN(piece.bytes.data());
    piece.mdl.ByteOffset = BYTE_OFFSET(piece.bytes.data());
    piece.mdl.ByteCount = piece.bytes.size();
    if (last != nullptr) last->Next = &piece.mdl;
  }

  template <class Value>
  void add_control(INT level, INT type, const Value& value) {
    const CMSGHDR header{WSA_CMSG_LEN(sizeof value), level, type};
    const std::size_t at = control_.size();
    control_.resize(at + WSA_CMSG_SPACE(sizeof value));
    std::memcpy(&control_[at], &header, sizeof header);
    std::memcpy(WSA_CMSG_DATA(&control_[at]), &value, sizeof value);
  }

  SOCKADDR_INET remote_;
  std::list<Piece> pieces_;
  std::vector<std::byte> control_;
};

Socket* receiver_of(const Datagram& datagram) {
  for (Socket& socket : fabric().sockets) {
    if (socket.receives && !socket.closing && socket.v4 == datagram.destination.is_v4() &&
        socket.port == datagram.destination_port &&
        fabric().address_of(socket.client->host, datagram.destination) != nullptr) {
      return &socket;
    }
  }
  return nullptr;
}

void indicate(Fabric::Lock& lock, Socket& socket, WSK_DATAGRAM_INDICATION* list, bool raise) {
  ++socket.indications;
  lock.unlock();
  {
    std::optional<AtDispatchLevel> raised;
    if (raise) raised.emplace();
    const KIRQL irql = KeGetCurrentIrql();
    const NTSTATUS status =
        socket.on_datagrams(socket.context, raise ? WSK_FLAG_AT_DISPATCH_LEVEL : 0, list);
    if (status != STATUS_SUCCESS) violation("the stand-in lets no client keep or refuse datagrams");
    if (KeGetCurrentIrql() != irql) violation("WskReceiveFromEvent changed the IRQL");
  }
  lock.lock();
  --socket.indications;
  fabric().changed.notify_all();
}

bool may_send(const Fabric& state) {
  return !state.waiting.empty() && state.sends != Network::Sends::kHeld;
}

bool has_work(const Fabric& state) {
  return !state.jobs.empty() || !state.travelling.empty() || may_send(state);
}

void send_first_waiting(Fabric& state, Fabric::Lock& lock) {
  const Send send = state.waiting.front();
  state.waiting.pop_front();
  const NTSTATUS status = transmit(send);
  lock.unlock();
  complete_later(send.irp, status, NT_SUCCESS(status) ? send.buffer.Length : 0);
  lock.lock();
}

void run_network() {
  Fabric& state = fabric();
  Fabric::Lock lock{state.mutex};
  for (;;) {
    state.busy = false;
    state.changed.notify_all();
    state.changed.wait(lock, [&] { return has_work(state) || !state.running; });
    if (!has_work(state)) return;
    state.busy = true;
    if (!state.jobs.empty()) {
      const std::function<void()> job = std::move(state.jobs.front());
      state.jobs.pop_front();
      lock.unlock();
      job();
      lock.lock();
    } else if (may_send(state) && state.travelling.size() < kMostIndicated) {
      send_first_waiting(state, lock);
    } else {
      state.deliver(lock);
    }
  }
}

}  // namespace

const Host& Fabric::host(std::size_t number) const {
  // It has no thread to complete a call.
  static const Host without_network{.has_udp = false};
  return number < hosts.size() ? hosts[number] : without_network;
}

const Address* Fabric::address_of(std::size_t number, const anyverbs::IpAddress& ip) const {
  const std::vector<Address>& addresses = host(number).addresses;
  const auto found = std::ranges::find(addresses, ip, &Address::ip);
  return found != addresses.end() && !found->tentative ? &*found : nullptr;
}

void Fabric::post(std::function<void()> job) {
  jobs.push_back(std::move(job));
  changed.notify_all();
}

void Fabric::deliver(Lock& lock) {
  Socket* socket = receiver_of(travelling.front());
  if (socket == nullptr) return travelling.pop_front();
  std::list<Indicated> list;
  WSK_DATAGRAM_INDICATION* first = nullptr;
  WSK_DATAGRAM_INDICATION** link = &first;
  while (!travelling.empty() && receiver_of(travelling.front()) == socket) {
    const Datagram& datagram = travelling.front();
    const ULONG index = address_of(socket->client->host, datagram.destination)->interface_index;
    *link = &list.emplace_back(datagram, *socket, index, shape++).indication;
    link = &(*link)->Next;
    travelling.pop_front();
  }
  indicate(lock, *socket, first, shape % 7 != 0);
}

void complete_later(IRP* irp, NTSTATUS status, ULONG_PTR information) {
  const AtDispatchLevel raised;
  irp->IoStatus = {status, information};
  IoCompleteRequest(irp, IO_NO_INCREMENT);
}

std::size_t newest_host() {
  const Fabric::Lock lock{fabric().mutex};
  return std::max<std::size_t>(fabric().hosts.size(), 1) - 1;
}

anyverbs::IpAddress ip_of(const SOCKADDR_INET& address) {
  if (address.si_family == AF_INET6)
    return std::bit_cast<anyverbs::IpAddress>(address.Ipv6.sin6_addr);
  return anyverbs::IpAddress::v4(std::bit_cast<std::array<std::uint8_t, 4>>(address.Ipv4.sin_addr));
}

SOCKADDR_INET socket_address(const anyverbs::IpAddress& ip, std::uint16_t port, ULONG scope) {
  SOCKADDR_INET address{.Ipv6 = {.sin6_family = AF_INET6, .sin6_port = RtlUshortByteSwap(port)}};
  if (ip.is_v4()) {
    address.si_family = AF_INET;
    address.Ipv4.sin_addr.s_addr = ip.words()[3];
  } else {
    address.Ipv6.sin6_addr = std::bit_cast<IN6_ADDR>(ip);
    address.Ipv6.sin6_scope_id = ip.is_v6_link_local() ? scope : 0;
  }
  return address;
}

Network::Network() {
  Fabric& state = fabric();
  const Fabric::Lock lock{state.mutex};
  state.sends = Sends::kByTurns;
  state.inline_delivery = false;
  state.turn = state.shape = 0;
  state.running = true;
  state.thread = std::thread{run_network};
}

Network::~Network() {
  Fabric& state = fabric();
  Fabric::Lock lock{state.mutex};
  state.running = false;
  state.changed.notify_all();
  lock.unlock();
  state.thread.join();
  lock.lock();
  state.hosts.clear();
  state.tap = nullptr;
}

std::size_t Network::add_host(Host host) {
  const Fabric::Lock lock{fabric().mutex};
  fabric().hosts.push_back(std::move(host));
  return fabric().hosts.size() - 1;
}

void Network::set_sends(Sends sends) {
  const Fabric::Lock lock{fabric().mutex};
  fabric().sends = sends;
  fabric().changed.notify_all();
}

void Network::deliver_inline(bool on) {
  const Fabric::Lock lock{fabric().mutex};
  fabric().inline_delivery = on;
}

void Network::set_tap(std::function<bool(Datagram&)> tap) {
  const Fabric::Lock lock{fabric().mutex};
  fabric().tap = std::move(tap);
}

void Network::inject(std::vector<Datagram> datagrams) {
  const Fabric::Lock lock{fabric().mutex};
  std::ranges::move(datagrams, std::back_inserter(fabric().travelling));
  fabric().changed.notify_all();
}

void Network::break_sockets(bool only_raw) {
  Fabric::Lock lock{fabric().mutex};
  for (Socket& socket : fabric().sockets) {
    if (only_raw && !socket.raw) continue;
    socket.broken = true;
    if (std::exchange(socket.receives, false)) indicate(lock, socket, nullptr, true);
  }
}

void Network::settle() {
  Fabric& state = fabric();
  Fabric::Lock lock{state.mutex};
  state.changed.wait(lock, [&] { return !state.busy && !has_work(state); });
}

}  // namespace standin
