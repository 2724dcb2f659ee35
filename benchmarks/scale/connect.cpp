// Connecting many queue pairs. One connection comes first, untimed, so that the costs that are paid
// once do not flatter the ratio.
#include <rdma/rdma_cma.h>

#include <optional>

#include "common/timing.h"
#include "trial.h"

namespace anyverbs::bench {
namespace {

class Connector {
 public:
  explicit Connector(const Side& side) : is_client_{side.is_client} {
    std::uint16_t port = 0;
    if (!is_client_) {
      rdma_cm_id* const listener = create_id();
      server_ = side.hosts.server.address();
      require(rdma_bind_addr(listener, server()) == 0 && rdma_listen(listener, 2 * kAtOnce) == 0,
              "listening");
      port = ntohs(rdma_get_src_port(listener));
    }
    server_ = side.hosts.server.address(side.peer.exchange(port));
  }

  void establish(int count) {
    int started = 0;
    for (int established = 0; established < count;) {
      for (; is_client_ && started < std::min(count, established + kAtOnce); ++started) {
        require(rdma_resolve_addr(create_id(), nullptr, server(), kTimeoutMs) == 0,
                "rdma_resolve_addr");
      }
      if (handle_event() == RDMA_CM_EVENT_ESTABLISHED) ++established;
    }
  }

 private:
  static constexpr int kAtOnce = 64;
  static constexpr int kTimeoutMs = 2000;

  sockaddr* server() { return reinterpret_cast<sockaddr*>(&server_); }

  rdma_cm_id* create_id() {
    rdma_cm_id* id = nullptr;
    require(rdma_create_id(events_, &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
    return id;
  }

  void create_qp(rdma_cm_id* id) {
    Endpoint& endpoint = endpoint_ ? *endpoint_ : endpoint_.emplace(Memory::kPrivate, id->verbs);
    ibv_qp_init_attr attributes = endpoint.qp_attributes(kShortQueue);
    require(rdma_create_qp(id, endpoint.pd(), &attributes) == 0, "rdma_create_qp");
  }

  rdma_cm_event_type handle_event() {
    rdma_cm_event* event = nullptr;
    require(rdma_get_cm_event(events_, &event) == 0, "rdma_get_cm_event");
    const rdma_cm_event_type type = event->event;
    rdma_cm_id* const id = event->id;
    rdma_ack_cm_event(event);

    rdma_conn_param parameters{.retry_count = 7, .rnr_retry_count = 7};
    if (type == RDMA_CM_EVENT_ADDR_RESOLVED) {
      require(rdma_resolve_route(id, kTimeoutMs) == 0, "rdma_resolve_route");
    } else if (type == RDMA_CM_EVENT_ROUTE_RESOLVED) {
      create_qp(id);
      require(rdma_connect(id, &parameters) == 0, "rdma_connect");
    } else if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      create_qp(id);
      require(rdma_accept(id, &parameters) == 0, "rdma_accept");
    } else {
      require(type == RDMA_CM_EVENT_ESTABLISHED, rdma_event_str(type));
    }
    return type;
  }

  bool is_client_;
  rdma_event_channel* events_ = made(rdma_create_event_channel(), "rdma_create_event_channel");
  sockaddr_in server_{};
  std::optional<Endpoint> endpoint_;
};

[[noreturn]] void serve_timed(Side& side, int count, const std::function<void(int)>& connect) {
  connect(1);
  side.serve([&] {
    const double start = now_seconds();
    connect(count);
    return (now_seconds() - start) * 1e3;
  });
}

}  // namespace

void connect_by_verbs(Side& side, int count) {
  const Endpoint endpoint;
  serve_timed(side, count, [&](int some) { connect_qps(endpoint, side.peer, some, kShortQueue); });
}

void connect_by_rdmacm(Side& side, int count) {
  Connector connector{side};
  serve_timed(side, count, [&](int some) { connector.establish(some); });
}

}  // namespace anyverbs::bench
