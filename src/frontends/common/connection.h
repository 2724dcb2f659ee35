// An rdmacm id and the steps that it goes through, as a listener, a connection or a lookup. The
// queue pair is the caller's. Use it under Control. Calls give errno values.
#pragma once

#include <anyverbs/soft.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/addresses.h"
#include "common/channels.h"
#include "common/queue_pair.h"

namespace anyverbs::frontend {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_at(const void* data, std::size_t size) {
  return {static_cast<const std::byte*>(data), data != nullptr ? size : 0};
}

// What one side asks for. Both depths are as seen from here, whichever side spoke.
struct Terms {
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 7;
  std::uint8_t rnr_retry_count = 7;
  bool flow_control = true;
};

// What a queue pair is given as it is connected, and the peer is not told.
struct Reception {
  unsigned access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  std::uint8_t rnr_timer = 12;  // 0.64 ms.
};

class Connection final : EventTarget {
 public:
  static constexpr int kRefusedByProgram = 28;

  enum class State : std::uint8_t {
    kIdle,  // Perhaps bound.
    kListening,
    kConnecting,
    kReplied,    // Answer with confirm() or reject().
    kRequested,  // Answer with accept(), answer() or reject().
    kAccepting,
    kConnected,
    kPeerLeft,  // Answer with disconnect().
    kDisconnecting,
    kOver,
  };

  enum class News : std::uint8_t {
    kReplied,
    kEstablished,  // On the passive side, or the answer to a lookup.
    kDelayed,      // The peer asks for time.
    kRefused,      // See reason().
    kNoRoute,
    kNoAnswer,
    kFailed,
    kPeerLeft,
    kDisconnected,
    kJoined,
    kNotJoined,
  };

  // It may destroy the Connection.
  using Handler = std::function<void(News)>;
  using RequestHandler = std::function<void(std::unique_ptr<Connection>)>;

  static int create(const IdOptions& options, std::unique_ptr<Connection>& created);
  void on_news(Handler handler) { handler_ = std::move(handler); }

  State state() const { return state_; }
  Address local() const { return Address::from(id_->route.addr.src_storage); }
  Address remote() const { return Address::from(id_->route.addr.dst_storage); }
  // Zero until there is a device.
  std::uint64_t device_guid() const;
  ibv_mtu mtu() const;

  // These are of the peer's last message.
  const Terms& their_terms() const { return theirs_; }
  const std::vector<std::byte>& their_data() const { return their_data_; }
  int reason() const { return reason_; }
  // Of a lookup or a join. The private data is their_data().
  const rdma_ud_param& datagram_peer() const { return datagram_peer_; }

  int bind(Address address);
  // Destroying a request refuses it.
  int listen(int backlog, RequestHandler handler);

  // `source` counts unless the id is bound. With no `pair`, this is a lookup.
  int connect(std::optional<Address> source, Address peer, const QueuePair* pair, Terms terms,
              Bytes data);
  int confirm(QueuePair& pair, Reception reception, Bytes data = {});
  int accept(QueuePair& pair, Terms terms, Reception reception, Bytes data);
  int answer(std::uint32_t pair_number, std::uint32_t qkey, Bytes data);
  int reject(Bytes data, std::uint16_t reason = kRefusedByProgram);
  int delay(std::uint8_t service_timeout, Bytes data);
  // News follows only if the state is then kDisconnecting. The queue pair is left alone.
  int disconnect(Bytes data = {});

  // The queue pair must be attached by the caller.
  int join(Address group);
  int leave(Address group);

 private:
  Terms within_device(Terms terms) const;
  int start(QueuePair& pair, Terms terms, Reception reception);
  int send(anyverbs_cm_message message, Bytes data);
  int finish_if(int error);
  void hear(const rdma_cm_event& event);
  void on_cm_event(const rdma_cm_event& event) override;
  void on_request(const rdma_cm_event& event);
  std::optional<News> on_connect_event(const rdma_cm_event& event);
  std::optional<News> on_failure(const rdma_cm_event& event);
  void tell(News news) const;

  std::shared_ptr<CmEvents> events_;
  Owned<rdma_cm_id> id_;
  bool is_raw_ = false;
  State state_ = State::kIdle;
  Handler handler_;
  RequestHandler on_request_;
  std::shared_ptr<bool> lifeline_ = std::make_shared<bool>();  // Shows if a handler destroyed us.

  Terms ours_;
  rdma_conn_param request_{};  // Until the route is known.
  std::vector<std::byte> our_data_;
  Terms theirs_;
  std::vector<std::byte> their_data_;
  rdma_ud_param datagram_peer_{};
  int reason_ = 0;
};

}  // namespace anyverbs::frontend
