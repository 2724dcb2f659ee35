// The state of the stand-in network.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "standin/ledger.h"
#include "standin/wsk_client.h"

namespace standin {

struct Socket : WSK_SOCKET {
  WskClient* client = nullptr;
  bool v4 = true;
  bool raw = false;
  void* context = nullptr;
  PFN_WSK_RECEIVE_FROM_EVENT on_datagrams = nullptr;
  std::optional<std::uint16_t> port;  // Once it is bound, which is to every address.
  bool exclusive = false;
  bool packet_info = false;
  bool dont_fragment = false;
  bool header_included = false;
  bool receives = false;
  bool broken = false;
  bool closing = false;
  int calls = 0;  // Of WskSendTo, that have not returned.
  int indications = 0;
};

// Its buffer and control information are read only when it is sent.
struct Send {
  Socket* socket;
  WSK_BUF buffer;
  SOCKADDR_INET remote;
  ULONG control_bytes;
  const CMSGHDR* control;
  IRP* irp;
};

struct Fabric {
  using Lock = std::unique_lock<std::mutex>;

  std::mutex mutex;  // No callback runs under it, but the tap.
  std::condition_variable changed;
  std::vector<Host> hosts;
  std::list<Socket> sockets;
  Network::Sends sends = Network::Sends::kByTurns;
  bool inline_delivery = false;
  std::function<bool(Datagram&)> tap;
  unsigned turn = 0;
  unsigned shape = 0;
  std::uint16_t next_ipv4_id = 0x3579;
  std::deque<Send> waiting;  // In the order in which they leave.
  std::deque<Datagram> travelling;
  std::deque<std::function<void()>> jobs;
  bool running = false;
  bool busy = false;
  std::thread thread;

  const Host& host(std::size_t number) const;
  const Address* address_of(std::size_t number, const anyverbs::IpAddress& ip) const;
  void post(std::function<void()> job);
  // Delivers from the front of `travelling`, and unlocks meanwhile.
  void deliver(Lock& lock);
};

inline Fabric& fabric() { return lasting<Fabric>(); }

// Puts it in `travelling`, unless it is lost or refused. The caller holds the lock.
NTSTATUS transmit(const Send& send);
// At DISPATCH_LEVEL.
void complete_later(IRP* irp, NTSTATUS status, ULONG_PTR information);

anyverbs::IpAddress ip_of(const SOCKADDR_INET& address);
SOCKADDR_INET socket_address(const anyverbs::IpAddress& ip, std::uint16_t port, ULONG scope);

}  // namespace standin
