// A connection or a lookup, from its request to its end. It destroys itself then.
#pragma once

#include "pair.h"
#include "service_id.h"

namespace anyverbs::ibal {

class Conversation final : public Object {
 public:
  static constexpr Kind kKind = Kind::kConversation;
  static constexpr Status kBadHandle = IB_INVALID_HANDLE;

  // A request as it arrived.
  struct Arrival {
    std::unique_ptr<Connection> connection;
    bool is_soft = false;
    bool is_lookup = false;
    PrivateData data{};
  };

  static Conversation& begin(Object& layer, Arrival arrival);
  // What `with` wants for it.
  static const void* handle_of(const ib_cm_handle_t& name);
  ib_cm_handle_t name();

  // `concluded` is held until the callback that answers the call has returned.
  static Status request(Pair& pair, const ib_cm_req_t& wanted, Activity::Token concluded);
  static Status look_up(Layer& layer, const ib_cm_req_t& wanted, Activity::Token concluded);
  Status reply(const ib_cm_rep_t& wanted, Activity::Token concluded);
  Status confirm(const ib_cm_rtu_t& wanted);
  Status reject(const ib_cm_rej_t& wanted);
  Status delay(const ib_cm_mra_t& wanted);
  Status disconnect(const ib_cm_dreq_t& wanted, Activity::Token concluded);
  Status answer_disconnection(const ib_cm_drep_t& wanted);
  // Ends it, and gives the request for another to begin with.
  Status give_up(Arrival& arrival);

 private:
  using State = Connection::State;

  static Status call(Object& layer, const Device& device, Pair* pair, const ib_cm_req_t& wanted,
                     Activity::Token concluded);
  Status answer_lookup(const ib_cm_rep_t& wanted);
  Status expect(State state, std::optional<State> other = {}) const;
  void attach(Pair& pair);
  void finish();
  void close() override;

  void on_news(Connection::News news);
  void on_lookup_news(Connection::News news);
  void tell_of_rejection(ib_rej_status_t reason, Bytes data);
  void tell_of_disconnection(Status status, Bytes data);
  // Gives `record` its private data in `field`. A conclusion ends the wait of IB_FLAGS_SYNC.
  template <class Record>
  void tell(void (*callback)(Record*), Record record, const std::uint8_t* Record::*field,
            Bytes data, bool is_conclusion = true);

  std::unique_ptr<Connection> connection_;
  bool is_soft_ = false;
  bool is_lookup_ = false;
  PrivateData request_data_{};
  net32_t number_ = 0;
  Pair* pair_ = nullptr;
  std::uint8_t rnr_timer_ = 0;
  const void* lookup_context_ = nullptr;
  Activity::Token concluded_;

  ib_pfn_cm_rep_cb_t on_reply_ = nullptr;
  ib_pfn_cm_rtu_cb_t on_ready_ = nullptr;
  ib_pfn_cm_rej_cb_t on_rejection_ = nullptr;
  ib_pfn_cm_mra_cb_t on_delay_ = nullptr;
  ib_pfn_cm_dreq_cb_t on_peer_left_ = nullptr;
  ib_pfn_cm_drep_cb_t on_disconnected_ = nullptr;
};

}  // namespace anyverbs::ibal
