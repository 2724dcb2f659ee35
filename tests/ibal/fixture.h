#pragma once

#include <gtest/gtest.h>
#include <iba/ib_al.h>

#include <algorithm>
#include <array>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "inbox.h"

#define EXPECT_OK(call) EXPECT_EQ(call, IB_SUCCESS)
#define ASSERT_OK(call) ASSERT_EQ(call, IB_SUCCESS)

namespace ibal_tests {

using Data = std::vector<std::uint8_t>;

inline constexpr ib_access_t kAllAccess =
    IB_AC_LOCAL_WRITE | IB_AC_RDMA_READ | IB_AC_RDMA_WRITE | IB_AC_ATOMIC;

// No byte is zero.
Data pattern(std::size_t size, std::uint8_t seed = 0);
Data then_zeroes(Data data, std::size_t size);

template <class Context>
Context& context_as(const void* context) {
  return *static_cast<Context*>(const_cast<void*>(context));
}

// A callback of the connection manager.
struct Message {
  std::string kind;
  Data data;
  ib_cm_handle_t handle{};
  unsigned status = 0;
  ib_path_rec_t path{};
  ib_net32_t remote_qp = 0;
  ib_net32_t remote_qkey = 0;
};

struct Mailbox : Inbox<Message> {
  // Throws if the next is of another kind.
  Message expect(const std::string& kind);
};

// A queue pair with its own queue and memory. It is the context of them all.
struct End : Mailbox {
  ib_local_ds_t segment(std::uint32_t bytes, std::size_t offset = 0) const;
  ib_api_status_t receive(std::uint64_t id, std::uint32_t bytes = 1024) const;
  ib_api_status_t post(ib_send_wr_t request, std::uint32_t bytes) const;
  ib_wc_t completion() const;
  ib_qp_attr_t attributes() const;

  ib_cq_handle_t cq = nullptr;
  ib_qp_handle_t qp = nullptr;
  ib_mr_handle_t mr = nullptr;
  net32_t lkey = 0;
  net32_t rkey = 0;
  Data memory = Data(4096);
  Inbox<ib_cq_handle_t> notifications;
  Inbox<ib_async_event_rec_t> events;
};

struct Listener : Mailbox {
  ib_listen_handle_t handle = nullptr;
};

class Ibal : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  bool is_soft() const { return adapter->max_addr_handles != 0; }
  const ib_port_attr_t& port() const { return *adapter->p_port_attr; }

  // In IB_QPS_INIT if it is RC. Fields of `shape` that are zero get a usual value.
  End& make_end(ib_qp_create_t shape = {});
  ib_cm_listen_t listening() const;
  Listener& listen(const ib_cm_listen_t& wanted);
  // These point to `data`.
  ib_cm_req_t request_from(End& end, const Data& data = kNoData);
  static ib_cm_rep_t reply_from(End& end, const Data& data = kNoData);
  static ib_cm_rtu_t ready(const Data& data = kNoData);
  static ib_cm_dreq_t farewell_from(End& end);
  void connect(End& client, End& server);
  // Returns once the callbacks that were due have run.
  void await_callbacks();

  static inline const Data kNoData;
  static void on_event(ib_async_event_rec_t* event) {
    context_as<End>(event->context).events.put(*event);
  }

  ib_al_handle_t al = nullptr;
  ib_ca_handle_t ca = nullptr;
  ib_pd_handle_t pd = nullptr;
  ib_ca_attr_t* adapter = nullptr;
  ib_path_rec_t path{};    // To this port.
  ib_net64_t service = 0;  // Each test has its own.

 private:
  std::vector<std::uint64_t> description_;
  std::list<End> ends_;
  std::list<Listener> listeners_;
};

}  // namespace ibal_tests
