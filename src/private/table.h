// A device's connection manager and port space, as librdmacm reaches them in libibverbs. It is as
// raw as Linux's ib_cm. The two libraries must come from one build.
//
// Every call is thread-safe, throws nothing and waits for no peer. A context is an open device
// whose table this is, and one such must stay open for as long as any Service or Connection lasts.
// Those that a forked child inherits can be destroyed, and otherwise fail with kIo. Numbers are in
// host byte order.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/ip_address.h"
#include "base/result.h"

namespace anyverbs::table {

// Raised by any change to this folder.
inline constexpr std::uint32_t kVersion = 5;

// A service id that this process holds, and may listen on.
struct Service;
// One connection, or one lookup of a UD service (SIDR). It is not used for a second.
struct Connection;
// An interest in the removal of a device.
struct Watch;

// What is sent is padded with zeroes, and what is received is the whole field.
using PrivateData = std::span<const std::byte>;
inline constexpr std::size_t kRequestPrivateBytes = 92;
inline constexpr std::size_t kReplyPrivateBytes = 196;
inline constexpr std::size_t kRejectPrivateBytes = 148;
inline constexpr std::size_t kLookupPrivateBytes = 216;
inline constexpr std::size_t kLookupReplyPrivateBytes = 136;

// Reasons in a REJ.
inline constexpr std::uint16_t kRejectTimeout = 4;
inline constexpr std::uint16_t kRejectNoListener = 8;
inline constexpr std::uint16_t kRejectStale = 10;
inline constexpr std::uint16_t kRejectByConsumer = 28;
inline constexpr std::uint16_t kRejectVendorOption = 35;

// Statuses in a SIDR_REP.
inline constexpr std::uint8_t kLookupFound = 0;
inline constexpr std::uint8_t kLookupNoListener = 1;
inline constexpr std::uint8_t kLookupRejected = 2;

// Where a service id is held.
struct Binding {
  // Either wildcard will do: IpAddress::v4({}) is all of IPv4, and IpAddress{} is all addresses.
  IpAddress address;
  std::uint32_t interface = 0;  // Counts for a link-local address only.
  bool v6_only = false;         // Keeps IPv4 out of IpAddress{}.
  bool reuse = false;           // Shares with others that say so, until it listens.
};

struct ServiceRange {
  std::uint64_t first = 0;
  std::uint32_t count = 0;
};

enum class Transport : std::uint8_t { kRc, kUc, kXrc };

// Times are exponents: 4.096 us times two to that power. The defaults are those of Linux's rdma_cm.
struct Path {
  IpAddress local;
  IpAddress remote;
  ibv_mtu mtu = IBV_MTU_1024;
  std::uint32_t flow_label = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 64;
  std::uint8_t packet_lifetime = 16;
  Service* origin = nullptr;  // In connect(): what holds the local port. It may be null.
};

struct Patience {
  std::uint8_t response_timeout = 20;
  std::uint8_t retries = 15;
  // If nobody listens, asks again for a quarter of a second before saying so. Programs that race
  // their server's listen() and win on Linux only because it is slower need this.
  bool awaits_listener = false;
};

// One side's queue pair, as a REQ or REP describes it. In an event, responder_resources and
// initiator_depth are swapped already: they are what the receiver needs.
struct Offer {
  std::uint32_t qp_number = 0;
  std::uint32_t starting_psn = 0;  // The first that this side expects to receive.
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;      // In a REQ only; it serves both sides.
  std::uint8_t rnr_retry_count = 0;  // For the other side to use.
  bool flow_control = false;
  bool srq = false;
};

struct Event {
  enum class Kind : std::uint8_t {
    kReply,               // REP: `offer`. Answer with confirm() or reject().
    kEstablished,         // RTU, or data that overtook it. On the passive side only.
    kRejected,            // REJ: `status` is the reason.
    kDelayed,             // MRA: the peer asks for more time, and gets it.
    kUnreachable,         // No answer came to a REQ, REP or SIDR_REQ.
    kDisconnectRequest,   // DREQ, or the peer has died. Answer with disconnect().
    kDisconnectReply,     // DREP.
    kDisconnectTimedOut,  // No answer came to a DREQ.
    kTimewaitOver,        // The queue pair may be used again.
    kLookupReply,         // SIDR_REP: `status`, `offer.qp_number` and `qkey`.
    kDeviceRemoved,       // To a Watch only.
  };

  Kind kind{};
  std::uint16_t status = 0;
  Offer offer;
  std::uint32_t qkey = 0;
  PrivateData private_data;  // Valid during the callback. Empty unless a message came.
};

// Callbacks run on any thread that is inside libibverbs, even before the call that set them up has
// returned. They hold the engine's lock, so they must not call this table or verbs, nor take a lock
// that is held around such calls.
struct Handler {
  void (*on_event)(void* user, const Event& event) noexcept = nullptr;
  void* user = nullptr;
};

struct Request {
  bool lookup = false;  // A SIDR_REQ, which has no transport, offer or MTU.
  std::uint64_t service_id = 0;
  std::uint32_t interface = 0;  // The index of the one that has path.local.
  Path path;                    // As seen from here.
  Transport transport = Transport::kRc;
  Offer offer;
  PrivateData private_data;  // Valid during the callback.
};

struct Listener {
  // Returns the handler of `connection`, which the listener must then destroy some day. An empty
  // handler rejects the request instead.
  Handler (*on_request)(void* user, Connection* connection,
                        const Request& request) noexcept = nullptr;
  void* user = nullptr;
};

struct QpAttributes {
  ibv_qp_attr values{};
  int mask = 0;
};

struct Table {
  // The soft table's alone. False for a card, which nothing else in that table accepts.
  bool (*is_soft)(ibv_context* context) noexcept;

  // The port space. The soft devices share one among all processes in the network namespace, and
  // any soft context serves. librdmacm gives any other table one address of the context's own, and
  // never a wildcard. The caller checks that the address is this host's.

  // As in Linux, a clash is kNoAddress if either side has a wildcard, and else kAddressInUse.
  Result<Service*> (*claim)(ibv_context* context, std::uint64_t service_id,
                            const Binding& binding) noexcept;
  // Some id that nobody holds on any address; kNoAddress if there is none.
  Result<Service*> (*claim_any)(ibv_context* context, ServiceRange range,
                                const Binding& binding) noexcept;
  // An id to put on an outgoing connection. Unlike a claim it costs no descriptor of its own and
  // cannot listen. No other borrower and no claim_any() gets it, but claim() may.
  Result<Service*> (*borrow)(ibv_context* context, ServiceRange range) noexcept;
  std::uint64_t (*service_id)(const Service* service) noexcept;
  // Requests are dropped, to come again, while `backlog` of them have been neither dequeued nor
  // answered. A second call changes the backlog.
  Status (*listen)(Service* service, std::uint32_t backlog, Listener listener) noexcept;
  // No callback runs for it afterwards. The connections that it brought live on.
  void (*release)(Service* service) noexcept;

  // The active side. path.local is one of the context's GIDs. `created` is set before any callback.
  Status (*connect)(ibv_context* context, std::uint64_t service_id, const Path& path,
                    Transport transport, const Offer& offer, PrivateData data, Patience patience,
                    Handler handler, Connection** created) noexcept;
  // Sends the RTU.
  Status (*confirm)(Connection* connection, PrivateData data) noexcept;
  Status (*look_up)(ibv_context* context, std::uint64_t service_id, const Path& path,
                    PrivateData data, Patience patience, Handler handler,
                    Connection** created) noexcept;

  // The passive side.

  // The program has seen the request, which leaves the backlog.
  void (*dequeued)(Connection* connection) noexcept;
  Status (*accept)(Connection* connection, const Offer& offer, PrivateData data) noexcept;
  // Data has come before the RTU. Of a queue pair in RTR, the soft device says so by itself. kBusy
  // if the connection is established already, for which Linux has EISCONN.
  Status (*notify_established)(Connection* connection) noexcept;
  Status (*answer_lookup)(Connection* connection, std::uint8_t status, std::uint32_t qp_number,
                          std::uint32_t qkey, PrivateData data) noexcept;

  // Either side.

  Status (*reject)(Connection* connection, std::uint16_t reason, PrivateData data) noexcept;
  // Sends an MRA for the REQ or REP in hand. Without this call, only one that is repeated gets an
  // MRA, which asks for about a minute.
  Status (*delay)(Connection* connection, std::uint8_t service_timeout, PrivateData data) noexcept;
  // What ibv_modify_qp needs to reach INIT, RTR or RTS, for a queue pair of `context`. As in Linux,
  // the passive side gets the depths that the REQ asked for until it has accepted, and until then
  // must put in rq_psn itself.
  Result<QpAttributes> (*qp_attributes)(ibv_context* context, Connection* connection,
                                        ibv_qp_state state) noexcept;
  // Sends a DREQ, or the DREP if the peer was first. kInvalid if neither is due.
  Status (*disconnect)(Connection* connection, PrivateData data) noexcept;
  // Sends the REJ, DREQ or DREP that is due. No callback runs for it afterwards.
  void (*destroy)(Connection* connection) noexcept;

  // Reports kDeviceRemoved once, ahead of what the removal does to connections. Both are null if
  // the device cannot be removed.
  Result<Watch*> (*watch)(ibv_context* context, Handler handler) noexcept;
  // No callback runs for it afterwards.
  void (*unwatch)(Watch* watch) noexcept;

  // It serves only RDMA_PS_TCP, so look_up, answer_lookup and delay may be null.
  bool tcp_only = false;
};

}  // namespace anyverbs::table

// The soft devices' table. Null unless `version` is the kVersion that libibverbs was built with.
extern "C" const anyverbs::table::Table* anyverbs_private_table(std::uint32_t version);
