// An rdma_cm_id: an address, a port, and then a listener or one connection.
#pragma once

#include <anyverbs/soft.h>
#include <rdma/rdma_cma.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "address_info.h"
#include "base/result.h"
#include "devices.h"
#include "endpoint.h"
#include "events.h"
#include "port.h"
#include "private/table.h"
#include "process.h"

namespace anyverbs::rdmacm {

inline constexpr Error kNoDeviceYet = invalid("the id is not bound to a device");
inline constexpr int kMaxBacklog = 1024;  // Linux's default for net.rdma_ucm.max_backlog.

// The inherited fields are the program's to read, and it may replace `qp`, `pd` and `context`.
class Id : public rdma_cm_id {
 public:
  // A null channel makes it synchronous.
  static Result<Id*> create(Channel* channel, void* context, rdma_port_space space,
                            ibv_qp_type type);
  // The next event for the program, with the work done that taking it entails. Thread
  // cancellation unwinds through the wait.
  static Result<Event*> next_event(const rdma_event_channel* from);

  Process& process() const { return process_; }
  Devices& devices() const { return *devices_; }
  std::mutex& mutex() { return mutex_; }
  // The InfiniBand service id of a port.
  std::uint64_t service_id(std::uint16_t port) const {
    return raw_service_.value_or(static_cast<std::uint64_t>(ps) << 16) | port;
  }

  // What the connection managers call, on their own threads. These take no mutex but the events'.

  table::Handler on_request(const table::Table& manager, table::Connection* connection,
                            const table::Request& request);
  // Takes `twin`, unless the request is to be refused.
  void on_twins_request(const rdma_cm_event& news, Twin& twin);
  void on_twins_event(const rdma_cm_event& news);

  // These wait, so they take the mutex themselves.

  void destroy();
  Status migrate(Channel* to);
  // Replaces `event` with the next one.
  Status await_event();
  Result<Id*> await_request();

  // All that follows needs the mutex.

  // Whether the last call caused an event that a synchronous id must wait for. Asking clears it.
  bool take_wait() { return std::exchange(event_is_due_, false) && synchronous_; }

  Status set_traffic_class(std::uint8_t traffic_class);
  Status set_ack_timeout(std::uint8_t timeout);
  Status set_reuse(bool reuse);
  Status set_v6_only(bool only);
  Status set_soft_only(bool only);
  Status set_raw_service(std::uint64_t first_id);
  Status set_whole_messages(bool whole);
  Status set_local_ece(ibv_ece ece);
  Result<ibv_ece> remote_ece() const;
  Status write_event(int status, std::uint64_t argument);

  // id_addresses.cpp
  Status bind(const sockaddr& address);
  Status resolve_address(const sockaddr* source, const sockaddr& destination, int timeout_ms);
  Status resolve_route(int timeout_ms);
  Status set_route(std::span<const ibv_path_data> paths);
  Status resolve_address_info(const char* node, const char* service, const rdma_addrinfo* hints);
  Result<rdma_addrinfo*> take_address_info();

  // id_connections.cpp
  Status listen(int backlog);
  Status connect(const rdma_conn_param* parameters);
  Status accept(const rdma_conn_param* parameters);
  Status reject(std::uint16_t reason, table::PrivateData data);
  Status establish();
  Status notify(ibv_event_type what);
  Status disconnect();
  Status send(const anyverbs_cm_message& message);

  // id_queues.cpp
  Status create_qp(ibv_qp_init_attr_ex& attributes);
  Status create_qp(ibv_pd* domain, ibv_qp_init_attr& attributes);
  void destroy_qp();
  Status create_srq(ibv_srq_init_attr_ex& attributes);
  void destroy_srq();
  Result<table::QpAttributes> qp_attributes(ibv_qp_state state) const;
  // Each id that await_request() gives gets a queue pair like this.
  void set_qp_for_requests(const ibv_qp_init_attr& attributes) { qp_for_requests_ = attributes; }

  // id_multicast.cpp
  Status join(const sockaddr& group, bool send_only, void* user);
  Status leave(const sockaddr& group);

 private:
  enum class State : std::uint8_t {
    kIdle,
    kBound,
    kListening,
    kAddressResolved,
    kRouteResolved,
    kConnecting,  // The active side, for good.
    kRequested,   // The passive side, for good.
    kDestroyed,
  };

  struct Membership {
    std::uint64_t serial;
    IpAddress group;
    bool send_only;
    void* user;
    ibv_gid gid{};  // These two are known once it is attached.
    std::uint16_t lid = 0;
    bool attached = false;
  };

  Id(Process& process, Devices& devices, rdma_port_space space, ibv_qp_type type);
  ~Id() = default;

  // An id that has a device has either a twin or an engine.
  bool has_twin() const { return device_ != nullptr && device_->is_systems(); }
  const table::Table& engine() const { return *manager_; }
  bool is_datagram() const { return qp_type == IBV_QPT_UD; }
  table::Transport transport() const;
  Status use_channel(Channel* to);
  Status use_device(OpenDevice& device, const IpAddress& address);
  void stop_watching_device();
  // An id that is bound to a loopback address takes its device now.
  Status need_device();
  // Queues the outcome of the call in hand.
  void report(std::unique_ptr<Event> outcome);
  void acknowledge_kept_event();

  // id_addresses.cpp
  enum class PortUse : std::uint8_t { kAny, kOutgoing };
  Status bind(const Endpoint& wanted, PortUse use);
  Result<OpenDevice*> device_to_bind(const Endpoint& wanted, bool may_be_any) const;
  Status change_binding(bool reuse, bool v6_only);
  Status find_path(Endpoint destination, int timeout_ms);
  Status leave_from(OpenDevice& device, const Endpoint& source);
  void show_addresses();
  void show_route();
  Result<ibv_ah_attr> address_vector(const IpAddress& destination) const;

  // id_connections.cpp
  Result<table::Offer> make_offer(const rdma_conn_param* parameters, std::uint8_t responder_default,
                                  std::uint8_t initiator_default) const;
  Status send_reply(const table::Offer& offer, table::PrivateData data);
  Status confirm_reply();

  // id_events.cpp. The callbacks hold the engine's lock, and not the mutex.
  table::Handler as_handler();
  void on_event(const table::Event& news);
  std::unique_ptr<Event> translate(const table::Event& news);
  // False if the program is not to see the event after all.
  bool hand_over(Event& taken);
  void log_event(const Event& taken) const;
  Status adopt(Id& requested);
  Status place_request();

  // id_queues.cpp
  Status move_qp(ibv_qp* pair, ibv_qp_state state, const table::Offer* agreed = nullptr) const;
  Status start_qp(ibv_qp* pair) const;
  Status connect_qp(const table::Offer* agreed) const;
  Status stop_qp(ibv_qp_state state) const;
  Status fail_qp() const { return stop_qp(IBV_QPS_ERR); }
  Status supply_cq(ibv_cq*& wanted, ibv_cq*& own, ibv_comp_channel*& own_channel,
                   std::uint32_t entries);
  Status complete(ibv_qp_init_attr_ex& attributes);
  Status complete(ibv_srq_init_attr_ex& attributes);
  void destroy_unused_cqs();

  // id_multicast.cpp
  Status join_with_twin(const sockaddr& group, const Membership& membership);
  bool attach(Event& joined);
  void detach_all();

  // id_system.cpp
  // Takes on the twin's device and addresses.
  Status follow_twin();
  void hand_over_twins(Event& taken);
  Status tell_twin_options() const;
  // After a call that causes an event.
  Status await_twin(int returned, State next);
  Status resolve_twins_address(const Endpoint& peer, int timeout_ms);
  Status resolve_twins_route(int timeout_ms);
  Status set_twins_route(std::span<const ibv_path_data> paths);
  Result<table::QpAttributes> twins_qp_attributes(ibv_qp_state state) const;
  Status connect_twin(const table::Offer& offer, table::PrivateData data);
  Status accept_twin(const table::Offer& offer, table::PrivateData data) const;
  Status reject_twin(std::uint16_t reason, table::PrivateData data) const;
  void offer_ece() const;
  void take_up_ece() const;

  Process& process_;
  Devices* devices_;
  std::mutex mutex_;
  Mailbox mailbox_;
  State state_ = State::kIdle;
  bool synchronous_ = false;
  bool event_is_due_ = false;

  bool reuse_ = false;
  bool v6_only_ = false;
  bool v6_only_is_set_ = false;
  bool traffic_class_is_set_ = false;
  std::optional<std::uint8_t> ack_timeout_;
  std::optional<std::uint64_t> raw_service_;
  std::atomic<bool> whole_messages_{false};

  OpenDevice* device_ = nullptr;
  const table::Table* manager_ = nullptr;
  table::Watch* watch_ = nullptr;
  Endpoint local_;
  Endpoint remote_;
  table::Path path_;
  ibv_sa_path_rec path_record_{};
  AddressInfo address_info_;

  Port port_{*this};
  std::atomic<int> twins_requests_{0};  // Those that the program has not taken.
  table::Connection* connection_ = nullptr;
  table::Offer requested_;  // What the peer's request asked for.
  std::uint32_t receive_psn_;
  // As in Linux, a request's id says nothing until it is accepted, and no id after it has failed.
  std::atomic<bool> silent_{false};
  bool disconnected_ = false;  // The callbacks' own.

  std::optional<ibv_qp_init_attr> qp_for_requests_;
  bool srq_has_recv_cq_ = false;

  std::vector<Membership> memberships_;
  std::uint64_t joins_ = 0;
};

}  // namespace anyverbs::rdmacm
