#pragma once

#include "fixture.h"

namespace anyverbs::test::cm {

// A listener, and a client that is ready to connect to it.
template <rdma_port_space kSpace>
class Ends : public testing::Test {
 protected:
  Seen request(rdma_conn_param* parameters = nullptr) {
    must(rdma_connect(client, parameters));
    Seen seen = passive.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
    server = Id{seen.id};
    return seen;
  }
  // Returns the client's event.
  Seen accept(rdma_conn_param* parameters = nullptr) {
    if (server->qp == nullptr) server.create_qp();
    must(rdma_accept(server, parameters));
    Seen seen = active.expect(RDMA_CM_EVENT_ESTABLISHED);
    if (kSpace == RDMA_PS_TCP) passive.expect(RDMA_CM_EVENT_ESTABLISHED);
    return seen;
  }
  void establish() {
    request();
    accept();
  }

  Channel passive;
  Channel active;
  Id listener = passive.listener(here(), kSpace);
  Id client = active.client_of(listener.local(), kSpace);
  Id server;
};

}  // namespace anyverbs::test::cm
