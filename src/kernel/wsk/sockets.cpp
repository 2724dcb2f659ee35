#include "wsk/sockets.h"

#include "wsk/address_watch.h"
#include "wsk/client.h"
#include "wsk/receiver.h"
#include "wsk/sender.h"

namespace anyverbs::wsk {
namespace {

// Windows saves no register wider than SSE's for a driver.
wire::Icrc icrc_without_avx() {
  const wire::CrcKernel* const kernel = wire::crc32_pclmul_kernel();
  return wire::Icrc{kernel != nullptr ? *kernel : *wire::crc32_table_kernel()};
}

class OpenSockets final : public Sockets, public ndk::Pooled {
 public:
  OpenSockets(ndk::Provider& provider, std::uint16_t port)
      : provider_{provider},
        port_{port},
        receiver_{provider, port, icrc_without_avx()},
        addresses_{provider} {}

  NTSTATUS start() {
    NTSTATUS status = client_.open();
    if (NT_SUCCESS(status)) status = take_port();
    if (!NT_SUCCESS(status)) return status;
    open_raw();
    sender_ = new Sender{provider_, sockets_, port_, icrc_without_avx()};
    status = sender_ != nullptr ? sender_->start() : STATUS_INSUFFICIENT_RESOURCES;
    for (WSK_SOCKET* socket : {sockets_.ipv4, sockets_.ipv6}) {
      if (NT_SUCCESS(status) && socket != nullptr) status = Client::start_receiving(socket);
    }
    return NT_SUCCESS(status) ? addresses_.start(sockets_.ipv6 != nullptr) : status;
  }

  bool has_failed() const override { return receiver_.has_failed() || sender_->has_failed(); }

  void close() override {
    addresses_.stop();
    if (sender_ != nullptr) sender_->stop();
    for (WSK_SOCKET** socket : {&sockets_.ipv4, &sockets_.ipv6, &sockets_.raw}) {
      client_.close(*socket);
    }
    delete sender_;
    delete this;
  }

  std::byte* reserve(const wire::Route& route, std::uint32_t bytes) override {
    return sender_->reserve(route, bytes);
  }
  void commit() override { sender_->commit(); }
  void flush() override { sender_->flush(); }

 private:
  NTSTATUS take_port() {
    const NTSTATUS ipv4 = open_udp(IpAddress::v4({}), sockets_.ipv4);
    if (!NT_SUCCESS(ipv4)) return ipv4;
    const NTSTATUS ipv6 = open_udp(IpAddress{}, sockets_.ipv6);
    if (sockets_.ipv6 != nullptr || ipv6 == STATUS_INSUFFICIENT_RESOURCES) return ipv6;
    Complaint{}("there is no IPv6 socket, so only IPv4 is served", ipv6);
    return STATUS_SUCCESS;
  }

  NTSTATUS open_udp(const IpAddress& wildcard, WSK_SOCKET*& socket) {
    const bool v4 = wildcard.is_v4();
    const ULONG level = v4 ? IPPROTO_IP : IPPROTO_IPV6;
    NTSTATUS status = client_.create(v4 ? AF_INET : AF_INET6, SOCK_DGRAM, IPPROTO_UDP, socket,
                                     &Receiver::kCallbacks, &receiver_);
    const auto turn_on = [&](ULONG its_level, ULONG option) {
      if (NT_SUCCESS(status)) status = client_.turn_on(socket, its_level, option);
    };
    turn_on(SOL_SOCKET, SO_EXCLUSIVEADDRUSE);
    // The ICRC covers the flag, and the destination. Both families number these alike.
    static_assert(IP_DONTFRAGMENT == IPV6_DONTFRAG && IP_PKTINFO == IPV6_PKTINFO);
    turn_on(level, IP_DONTFRAGMENT);
    turn_on(level, IP_PKTINFO);
    return NT_SUCCESS(status) ? client_.bind(socket, wildcard, port_) : status;
  }

  // The ICRC covers the IPv4 ID, which a UDP socket neither takes nor tells. With IPPROTO_UDP this
  // socket would get all UDP traffic.
  void open_raw() {
    NTSTATUS status = client_.create(AF_INET, SOCK_RAW, IPPROTO_RAW, sockets_.raw);
    if (NT_SUCCESS(status)) status = client_.turn_on(sockets_.raw, IPPROTO_IP, IP_HDRINCL);
    if (NT_SUCCESS(status)) status = client_.bind(sockets_.raw, IpAddress::v4({}), 0);
    if (NT_SUCCESS(status)) return;
    client_.close(sockets_.raw);
    Complaint{}("there is no raw socket, so cards and Linux will drop our IPv4", status);
  }

  ndk::Provider& provider_;
  const std::uint16_t port_;
  Client client_;
  SocketSet sockets_;
  Receiver receiver_;
  AddressWatch addresses_;
  Sender* sender_ = nullptr;  // It is large, so it comes only once the port is ours.
};

}  // namespace

NTSTATUS Sockets::open(ndk::Provider& provider, std::uint16_t port, Sockets*& opened) {
  opened = nullptr;
  auto* const sockets = new OpenSockets{provider, port};
  if (sockets == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
  const NTSTATUS status = sockets->start();
  if (NT_SUCCESS(status)) {
    opened = sockets;
  } else {
    sockets->close();
  }
  return status;
}

}  // namespace anyverbs::wsk
