// A queue pair. Its states are ours: the provider's knows only whether it is connected.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "engine/qp_attributes.h"
#include "netdirect/cq.h"
#include "netdirect/extension.h"
#include "netdirect/objects.h"
#include "netdirect/rendezvous.h"

namespace anyverbs::netdirect {

class Qp : Front<_anyverbs_nd_qp>, public ibv_qp, public EventSource {
 public:
  // qp.cpp
  Qp(Adapter& adapter, AsyncEvents& events, const ibv_qp_init_attr_ex& attributes);
  ~Qp();
  Status open();
  Status modify(const ibv_qp_attr& attributes, int mask);
  void query(ibv_qp_attr& attributes, ibv_qp_init_attr& initial) const;
  // Moves to the error state. `cause` is for the first send that the provider does not answer for.
  void fail(ibv_wc_status cause = IBV_WC_WR_FLUSH_ERR);
  // For a request that reached the provider just as the queue pair failed.
  void flush();
  // Completes the translation of a result. False if the program is not to see it.
  bool interpret(const ND2_RESULT& result, ibv_wc& completion);

  // These need no lock. A queue is open while requests can go straight to the provider.
  const _anyverbs_nd_qp& direct() const { return direct_; }
  bool has_good_keys(const ibv_send_wr& request) const;
  bool has_good_keys(const ibv_recv_wr& request) const;

  Adapter& adapter() const { return adapter_; }
  Tag tag() const { return tag_; }

  // For whoever connects it.
  IND2QueuePair& receiver() const { return *object_.Get(); }
  IND2QueuePair& sender() const { return second_ ? *second_.Get() : receiver(); }
  // A provider's queue pair cannot be its own peer, so that takes a second one.
  Status add_sender();
  Rendezvous* rendezvous() const { return rendezvous_.get(); }
  // The private data to send, with our terms if there are any.
  Result<std::vector<std::byte>> greeting(Greeting kind, Connector::Bytes data) const;
  void agree(const Terms& terms);
  void connected();

  // qp_posting.cpp
  Status post(const ibv_send_wr& request);
  Status post(const ibv_recv_wr& request);
  bool is_connecting() const { return state == IBV_QPS_RTS && !connected_; }
  Status bind(Mw& window, const ibv_mw_bind& request);
  // Does what waited for a connection, for the peer's receives or for the provider's flush.
  void advance();
  // How long a send waits for the peer to connect.
  std::uint64_t patience() const;

 private:
  // A send that the provider cannot have yet, with copies of what the program may reuse.
  struct Held {
    ibv_send_wr request;
    std::vector<ibv_sge> segments;
    std::vector<std::byte> inline_data;
    ibv_wc_status status = IBV_WC_WR_FLUSH_ERR;  // If it never goes.
  };

  // qp.cpp
  Result<Ref<IND2QueuePair>> create_object(Tag tag) const;
  Result<std::unique_ptr<Extension>> create_extension() const;
  Status find_peer(const ibv_ah_attr& path, const engine::QpAttributes& next);
  Status reset();
  void disconnect();
  void enter(ibv_qp_state next);
  void open_queues();
  ibv_wc_status explain(const ND2_RESULT& result, std::uint64_t id);

  // qp_posting.cpp
  Status validate(const ibv_send_wr& request) const;
  std::size_t unfinished_sends() const;
  bool may_send(const ibv_send_wr& request);
  HRESULT send(ibv_send_wr request);
  void hold(const ibv_send_wr& request);
  void fail_request(std::uint64_t id, ibv_wc_status status);
  Status bind_now(Mw& window, const ibv_mw_bind& request);
  bool release_held();
  bool announce_receives();
  void complete_unfinished();

  Adapter& adapter_;
  AsyncEvents& events_;
  const bool signals_all_;
  Tag tag_;
  engine::QpAttributes attributes_;
  ibv_ah_attr path_{};

  std::unique_ptr<Extension> extension_;
  Ref<IND2QueuePair> object_;
  Ref<IND2QueuePair> second_;
  std::unique_ptr<Rendezvous> rendezvous_;
  bool connected_ = false;

  std::deque<Held> held_;
  std::vector<std::uint64_t> unposted_receives_;
  // When the first of those began to wait, or the provider was told to flush.
  std::uint64_t since_ = 0;
  ibv_wc_status cause_ = IBV_WC_WR_FLUSH_ERR;
  std::optional<std::uint64_t> bad_keys_;  // The first request that had some.
  bool last_receive_is_due_ = false;
  Hook<Qp> watched_{this};
};

}  // namespace anyverbs::netdirect
