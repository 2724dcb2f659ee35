// Winsock Kernel's datagram sockets.
#include <algorithm>
#include <span>

#include "standin/fabric.h"

namespace standin {
namespace {

constexpr std::size_t kIpv4HeaderBytes = 20;
constexpr std::size_t kIpv6HeaderBytes = 40;
constexpr std::size_t kUdpHeaderBytes = 8;
constexpr std::uint8_t kSystemHops = 128;

void begin_call(IRP* irp, const char* routine) {
  require_irql(DISPATCH_LEVEL, routine);
  if (is_in_completion_routine()) violation("%s is called from a completion routine", routine);
  IoSetNextIrpStackLocation(irp);
  if (IoGetCurrentIrpStackLocation(irp)->CompletionRoutine == nullptr) {
    violation("%s is given an IRP that has no completion routine", routine);
  }
}

Socket& socket_of(WSK_SOCKET* socket, const char* routine) {
  auto& ours = *static_cast<Socket*>(socket);
  if (ours.closing) violation("%s is called after WskCloseSocket", routine);
  return ours;
}

NTSTATUS finish_now(Fabric::Lock& lock, IRP* irp, NTSTATUS status, ULONG_PTR information = 0) {
  lock.unlock();
  irp->IoStatus = {status, information};
  IoCompleteRequest(irp, IO_NO_INCREMENT);
  return status;
}

NTSTATUS finish_by_turns(Fabric::Lock& lock, IRP* irp, NTSTATUS status, ULONG_PTR information = 0) {
  if (!fabric().running || fabric().turn++ % 2 == 0)
    return finish_now(lock, irp, status, information);
  IoMarkIrpPending(irp);
  fabric().post([=] { complete_later(irp, status, information); });
  return STATUS_PENDING;
}

SOCKADDR_INET copy_address(const Socket& socket, const SOCKADDR* address) {
  SOCKADDR_INET copy{.Ipv6 = {}};
  std::memcpy(&copy, address, socket.v4 ? sizeof copy.Ipv4 : sizeof copy.Ipv6);
  if (copy.si_family != (socket.v4 ? AF_INET : AF_INET6)) {
    violation("an address is not of its socket's family");
  }
  return copy;
}

NTSTATUS set_option(Socket& socket, ULONG level, ULONG name, bool on) {
  const auto is = [&](int its_level, int its_name) {
    return level == static_cast<ULONG>(its_level) && name == static_cast<ULONG>(its_name);
  };
  if (is(SOL_SOCKET, SO_EXCLUSIVEADDRUSE) && !socket.port) {
    socket.exclusive = on;
  } else if (socket.v4 ? is(IPPROTO_IP, IP_PKTINFO) : is(IPPROTO_IPV6, IPV6_PKTINFO)) {
    socket.packet_info = on;
  } else if (socket.v4 ? is(IPPROTO_IP, IP_DONTFRAGMENT) : is(IPPROTO_IPV6, IPV6_DONTFRAG)) {
    socket.dont_fragment = on;
  } else if (socket.raw && is(IPPROTO_IP, IP_HDRINCL)) {
    socket.header_included = on;
  } else {
    return STATUS_INVALID_PARAMETER;
  }
  return STATUS_SUCCESS;
}

NTSTATUS enable_events(Socket& socket, const WSK_EVENT_CALLBACK_CONTROL& control) {
  if (!socket.port || socket.on_datagrams == nullptr ||
      !RtlEqualMemory(control.NpiId, &NPI_WSK_INTERFACE_ID, sizeof(NPIID)) ||
      control.EventMask != WSK_EVENT_RECEIVE_FROM) {
    return STATUS_INVALID_PARAMETER;
  }
  if (!may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  socket.receives = true;
  return STATUS_SUCCESS;
}

NTSTATUS control_socket(WSK_SOCKET* handle, WSK_CONTROL_SOCKET_TYPE type, ULONG code, ULONG level,
                        SIZE_T input_bytes, void* input, SIZE_T, void*, SIZE_T*, IRP* irp) {
  require_irql(DISPATCH_LEVEL, "WskControlSocket");
  Fabric::Lock lock{fabric().mutex};
  Socket& socket = socket_of(handle, "WskControlSocket");
  const bool events = level == SOL_SOCKET && code == SO_WSK_EVENT_CALLBACK;
  if (events != (irp == nullptr)) {
    violation("enabling a socket's callbacks takes no IRP, and its other options take one");
    return STATUS_INVALID_PARAMETER;
  }
  if (events) {
    return type == WskSetOption && input_bytes == sizeof(WSK_EVENT_CALLBACK_CONTROL)
               ? enable_events(socket, *static_cast<WSK_EVENT_CALLBACK_CONTROL*>(input))
               : STATUS_INVALID_PARAMETER;
  }
  begin_call(irp, "WskControlSocket");
  NTSTATUS status = STATUS_INVALID_PARAMETER;
  if (type == WskSetOption && input_bytes == sizeof(ULONG)) {
    status = may_allocate() ? set_option(socket, level, code, *static_cast<ULONG*>(input) != 0)
                            : STATUS_INSUFFICIENT_RESOURCES;
  }
  return finish_by_turns(lock, irp, status);
}

NTSTATUS take_port(Socket& socket, const SOCKADDR_INET& local) {
  if (socket.port) return STATUS_INVALID_PARAMETER;
  if (!ip_of(local).is_unspecified()) return STATUS_NOT_IMPLEMENTED;
  if (!may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  const std::uint16_t port = RtlUshortByteSwap(local.Ipv4.sin_port);
  if (!socket.raw) {
    const Host& host = fabric().host(socket.client->host);
    const auto has_it = [&](const Socket& other) {
      return other.client->host == socket.client->host && other.v4 == socket.v4 &&
             other.port == port;
    };
    if (port == host.taken_port || (!socket.v4 && port == host.taken_ipv6_port) ||
        std::ranges::any_of(fabric().sockets, has_it)) {
      return STATUS_ADDRESS_ALREADY_EXISTS;
    }
    if (!socket.exclusive) violation("a port is bound that any program could take over");
  }
  socket.port = port;
  return STATUS_SUCCESS;
}

NTSTATUS bind_socket(WSK_SOCKET* handle, SOCKADDR* local, ULONG, IRP* irp) {
  begin_call(irp, "WskBind");
  Fabric::Lock lock{fabric().mutex};
  Socket& socket = socket_of(handle, "WskBind");
  return finish_by_turns(lock, irp, take_port(socket, copy_address(socket, local)));
}

std::vector<std::byte> read_buffer(const WSK_BUF& buffer) {
  std::vector<std::byte> bytes;
  for (const MDL* mdl = buffer.Mdl; mdl != nullptr; mdl = mdl->Next) {
    if ((mdl->MdlFlags & (MDL_PAGES_LOCKED | MDL_SOURCE_IS_NONPAGED_POOL)) == 0) {
      violation("WskSendTo is given pages that are not locked");
    }
    const auto* start = static_cast<const std::byte*>(MmGetMdlVirtualAddress(mdl));
    bytes.insert(bytes.end(), start + (mdl == buffer.Mdl ? buffer.Offset : 0),
                 start + mdl->ByteCount);
  }
  if (bytes.size() < buffer.Length) violation("WskSendTo is given more bytes than its MDLs have");
  bytes.resize(buffer.Length);
  return bytes;
}

// Without it, the source would be the routing table's choice.
bool read_source(const Send& send, Datagram& datagram) {
  const bool v4 = send.socket->v4;
  const std::size_t bytes = v4 ? sizeof(IN_PKTINFO) : sizeof(IN6_PKTINFO);
  const CMSGHDR* control = send.control;
  if (send.control_bytes != WSA_CMSG_SPACE(bytes) || control->cmsg_len != WSA_CMSG_LEN(bytes) ||
      control->cmsg_level != (v4 ? IPPROTO_IP : IPPROTO_IPV6) || control->cmsg_type != IP_PKTINFO) {
    return false;
  }
  datagram.source = v4 ? anyverbs::IpAddress::v4({}) : anyverbs::IpAddress{};
  std::memcpy(&datagram.source.bytes[v4 ? 12 : 0], WSA_CMSG_DATA(control), v4 ? 4 : 16);
  return true;
}

bool strip_headers(Datagram& datagram) {
  const std::size_t total = datagram.payload.size();
  if (total < kIpv4HeaderBytes + kUdpHeaderBytes) return false;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(datagram.payload.data());
  const auto word = [&](int at) -> std::uint16_t { return bytes[at] << 8 | bytes[at + 1]; };
  const auto address = [&](int at) {
    return anyverbs::IpAddress::v4({bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]});
  };
  if (bytes[0] != 0x45 || word(2) != total || bytes[8] == 0 || bytes[9] != IPPROTO_UDP ||
      address(16) != datagram.destination || word(24) != total - kIpv4HeaderBytes ||
      word(26) != 0) {
    return false;
  }
  datagram.traffic_class = bytes[1];
  if (word(4) != 0) datagram.ipv4_id = word(4);
  datagram.dont_fragment = word(6) == 0x4000;
  datagram.hop_limit = bytes[8];
  datagram.source = address(12);
  datagram.source_port = word(20);
  datagram.destination_port = word(22);
  datagram.payload.erase(datagram.payload.begin(),
                         datagram.payload.begin() + kIpv4HeaderBytes + kUdpHeaderBytes);
  return true;
}

NTSTATUS send_to(WSK_SOCKET* handle, WSK_BUF* buffer, ULONG flags, SOCKADDR* remote,
                 ULONG control_bytes, CMSGHDR* control, IRP* irp) {
  begin_call(irp, "WskSendTo");
  if (flags != 0) violation("WskSendTo's flags are reserved");
  if (spin_locks_held() != 0) violation("WskSendTo, which may call back, is called under a lock");
  Fabric& state = fabric();
  Fabric::Lock lock{state.mutex};
  Socket& socket = socket_of(handle, "WskSendTo");
  const Send send{&socket, *buffer, copy_address(socket, remote), control_bytes, control, irp};
  state.changed.notify_all();
  if (!state.waiting.empty() || state.sends == Network::Sends::kHeld ||
      (state.sends == Network::Sends::kByTurns && state.turn++ % 2 != 0)) {
    IoMarkIrpPending(irp);
    state.waiting.push_back(send);
    return STATUS_PENDING;
  }
  ++socket.calls;
  const NTSTATUS status = transmit(send);
  while (state.inline_delivery && !state.travelling.empty()) state.deliver(lock);
  finish_now(lock, irp, status, NT_SUCCESS(status) ? send.buffer.Length : 0);
  lock.lock();
  --socket.calls;
  return status;
}

// On the network's thread, so none of this socket's sends is being completed.
void finish_closing(Socket& socket, IRP* irp) {
  Fabric& state = fabric();
  Fabric::Lock lock{state.mutex};
  state.changed.wait(lock, [&] { return socket.indications == 0; });
  std::vector<IRP*> cancelled;
  std::erase_if(state.waiting, [&](const Send& send) {
    if (send.socket == &socket) cancelled.push_back(send.irp);
    return send.socket == &socket;
  });
  InterlockedDecrement(&socket.client->sockets);
  untrack(Kind::kOther, &socket);
  state.sockets.remove_if([&](const Socket& one) { return &one == &socket; });
  lock.unlock();
  // No order is documented, so this is the awkward one.
  complete_later(irp, STATUS_SUCCESS, 0);
  for (IRP* send : cancelled) complete_later(send, STATUS_CANCELLED, 0);
}

NTSTATUS close_socket(WSK_SOCKET* handle, IRP* irp) {
  begin_call(irp, "WskCloseSocket");
  const Fabric::Lock lock{fabric().mutex};
  Socket& socket = socket_of(handle, "WskCloseSocket");
  if (socket.calls != 0) violation("WskCloseSocket is called during another call on its socket");
  socket.closing = true;
  IoMarkIrpPending(irp);
  fabric().post([&socket, irp] { finish_closing(socket, irp); });
  return STATUS_PENDING;
}

constexpr WSK_PROVIDER_DATAGRAM_DISPATCH kDatagramDispatch{
    {control_socket, close_socket}, bind_socket, send_to};

}  // namespace

NTSTATUS transmit(const Send& send) {
  Fabric& state = fabric();
  const Socket& socket = *send.socket;
  if (!socket.port) return STATUS_INVALID_DEVICE_STATE;
  if (socket.broken) return STATUS_FILE_FORCED_CLOSED;
  if (socket.raw && state.host(socket.client->host).raw_sends_fail) return STATUS_ACCESS_DENIED;
  // No socket has SO_BROADCAST.
  if (ip_of(send.remote) == anyverbs::IpAddress::v4({255, 255, 255, 255})) {
    return STATUS_ACCESS_DENIED;
  }
  Datagram datagram{.destination = ip_of(send.remote),
                    .source_port = *socket.port,
                    .destination_port = RtlUshortByteSwap(send.remote.Ipv4.sin_port),
                    .ipv4_id = socket.v4 ? state.next_ipv4_id++ : std::uint16_t{0},
                    .dont_fragment = socket.dont_fragment,
                    .hop_limit = kSystemHops,
                    .payload = read_buffer(send.buffer)};
  if (socket.raw ? !socket.header_included || !strip_headers(datagram)
                 : !read_source(send, datagram)) {
    violation("WskSendTo is given wrong headers or control information");
    return STATUS_INVALID_PARAMETER;
  }
  const Address* source = state.address_of(socket.client->host, datagram.source);
  if (source == nullptr) return STATUS_INVALID_ADDRESS_COMPONENT;
  const ULONG scope = datagram.destination.is_v6_link_local() ? source->interface_index : 0;
  if (!socket.v4 && send.remote.Ipv6.sin6_scope_id != scope) return STATUS_NETWORK_UNREACHABLE;
  const std::size_t headers = (socket.v4 ? kIpv4HeaderBytes : kIpv6HeaderBytes) + kUdpHeaderBytes;
  if (datagram.dont_fragment && headers + datagram.payload.size() > source->mtu) {
    return STATUS_INVALID_BUFFER_SIZE;
  }
  if (!state.tap || state.tap(datagram)) state.travelling.push_back(std::move(datagram));
  return STATUS_SUCCESS;
}

NTSTATUS create_socket(PWSK_CLIENT handle, ADDRESS_FAMILY family, USHORT type, ULONG protocol,
                       ULONG flags, PVOID context, const void* callbacks, PEPROCESS, PETHREAD,
                       PSECURITY_DESCRIPTOR, PIRP irp) {
  begin_call(irp, "WskSocket");
  auto* client = static_cast<WskClient*>(handle);
  Fabric::Lock lock{fabric().mutex};
  const Host& host = fabric().host(client->host);
  const bool raw = type == SOCK_RAW && protocol == IPPROTO_RAW && family == AF_INET;
  const bool udp = type == SOCK_DGRAM && protocol == IPPROTO_UDP;
  if (flags != WSK_FLAG_DATAGRAM_SOCKET || !host.has_udp || (!raw && !udp)) {
    return finish_now(lock, irp, STATUS_NOT_IMPLEMENTED);
  }
  if (raw && !host.has_raw_sockets) return finish_by_turns(lock, irp, STATUS_ACCESS_DENIED);
  if (family != AF_INET && (family != AF_INET6 || !host.has_ipv6)) {
    return finish_by_turns(lock, irp, STATUS_PROTOCOL_UNREACHABLE);
  }
  if (!may_allocate()) return finish_by_turns(lock, irp, STATUS_INSUFFICIENT_RESOURCES);

  const auto* table = static_cast<const WSK_CLIENT_DATAGRAM_DISPATCH*>(callbacks);
  WSK_SOCKET* socket = &fabric().sockets.emplace_back(
      Socket{{&kDatagramDispatch},
             client,
             family == AF_INET,
             raw,
             context,
             table != nullptr ? table->WskReceiveFromEvent : nullptr});
  InterlockedIncrement(&client->sockets);
  track(Kind::kOther, socket, "a socket");
  return finish_by_turns(lock, irp, STATUS_SUCCESS, reinterpret_cast<ULONG_PTR>(socket));
}

}  // namespace standin
