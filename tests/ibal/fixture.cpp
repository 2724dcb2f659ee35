#include "fixture.h"

namespace ibal_tests {
namespace {

void tell(const void* mailbox, const char* kind, const std::uint8_t* data, std::size_t size,
          Message rest = {}) {
  rest.kind = kind;
  rest.data.assign(data, data + size);
  context_as<Mailbox>(mailbox).put(std::move(rest));
}

void on_request(ib_cm_req_rec_t* record) {
  const bool is_lookup = record->qp_type == IB_QPT_UNRELIABLE_DGRM;
  tell(record->context, "REQ", record->p_req_pdata,
       is_lookup ? IB_SIDR_REQ_PDATA_SIZE : IB_REQ_PDATA_SIZE,
       {.handle = record->h_cm_req, .path = record->primary_path});
}

void on_reply(ib_cm_rep_rec_t* record) {
  if (record->qp_type == IB_QPT_RELIABLE_CONN)
    return tell(record->qp_context, "REP", record->p_rep_pdata, IB_REP_PDATA_SIZE,
                {.handle = record->h_cm_rep});
  tell(record->sidr_context, "SIDR_REP", record->p_rep_pdata, IB_SIDR_REP_PDATA_SIZE,
       {.status = record->status,
        .remote_qp = record->remote_qp,
        .remote_qkey = record->remote_qkey});
}

void on_ready(ib_cm_rtu_rec_t* record) {
  tell(record->qp_context, "RTU", record->p_rtu_pdata, IB_RTU_PDATA_SIZE);
}

void on_rejection(ib_cm_rej_rec_t* record) {
  tell(record->qp_context, "REJ", record->p_rej_pdata, IB_REJ_PDATA_SIZE,
       {.status = record->rej_status});
}

void on_delay(ib_cm_mra_rec_t* record) {
  tell(record->qp_context, "MRA", record->p_mra_pdata, IB_MRA_PDATA_SIZE);
}

void on_peer_left(ib_cm_dreq_rec_t* record) {
  tell(record->qp_context, "DREQ", record->p_dreq_pdata, IB_DREQ_PDATA_SIZE,
       {.handle = record->h_cm_dreq});
}

void on_disconnected(ib_cm_drep_rec_t* record) {
  tell(record->qp_context, "DREP", record->p_drep_pdata, IB_DREP_PDATA_SIZE,
       {.status = record->cm_status});
}

std::uint8_t length_of(const Data& data) { return static_cast<std::uint8_t>(data.size()); }

}  // namespace

Data pattern(std::size_t size, std::uint8_t seed) {
  Data data(size);
  for (std::size_t at = 0; at < size; ++at) data[at] = (at + seed) % 255 + 1;
  return data;
}

Data then_zeroes(Data data, std::size_t size) {
  data.resize(size);
  return data;
}

Message Mailbox::expect(const std::string& kind) {
  Message message = take();
  if (message.kind != kind) throw std::runtime_error{message.kind + " came instead of " + kind};
  return message;
}

ib_local_ds_t End::segment(std::uint32_t bytes, std::size_t offset) const {
  return {reinterpret_cast<std::uintptr_t>(&memory[offset]), bytes, lkey};
}

ib_api_status_t End::receive(std::uint64_t id, std::uint32_t bytes) const {
  ib_local_ds_t into = segment(bytes);
  ib_recv_wr_t request{nullptr, id, 1, &into};
  return ib_post_recv(qp, &request, nullptr);
}

ib_api_status_t End::post(ib_send_wr_t request, std::uint32_t bytes) const {
  ib_local_ds_t local = segment(bytes);
  request.ds_array = &local;
  request.num_ds = 1;
  request.send_opt |= IB_SEND_OPT_SIGNALED;
  return ib_post_send(qp, &request, nullptr);
}

ib_wc_t End::completion() const {
  ib_wc_t entry{};
  for (const ULONGLONG deadline = GetTickCount64() + 60'000; GetTickCount64() < deadline;
       Sleep(1)) {
    ib_wc_t* unused = &entry;
    ib_wc_t* done = nullptr;
    if (ib_poll_cq(cq, &unused, &done) == IB_SUCCESS) return entry;
  }
  throw std::runtime_error{"no completion came"};
}

ib_qp_attr_t End::attributes() const {
  ib_qp_attr_t now{};
  EXPECT_OK(ib_query_qp(qp, &now));
  return now;
}

void Ibal::SetUp() {
  static std::uint64_t last_service = 0x1234'5678'0000'2000;
  service = cl_hton64(++last_service);
  path.sgid = path.dgid = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 127, 0, 0, 1}};
  ASSERT_OK(ib_open_al(&al));
  ib_net64_t guid = 0;
  ASSERT_OK(ib_get_ca_by_gid(al, &path.sgid, &guid));
  ASSERT_OK(ib_open_ca(al, guid, nullptr, nullptr, &ca));
  std::uint32_t bytes = 0;
  ASSERT_EQ(ib_query_ca(ca, nullptr, &bytes), IB_INSUFFICIENT_MEMORY);
  description_.resize(bytes / sizeof(std::uint64_t) + 1);
  adapter = reinterpret_cast<ib_ca_attr_t*>(description_.data());
  ASSERT_OK(ib_query_ca(ca, adapter, &bytes));
  ASSERT_OK(ib_alloc_pd(ca, IB_PDT_NORMAL, nullptr, &pd));
}

void Ibal::TearDown() {
  if (al != nullptr) {
    EXPECT_OK(ib_close_al(al));
  }
}

End& Ibal::make_end(ib_qp_create_t shape) {
  End& end = ends_.emplace_back();
  ib_cq_create_t queue{128, [](ib_cq_handle_t cq, void* context) {
                         context_as<End>(context).notifications.put(cq);
                       }};
  end.cq = shape.h_rq_cq;
  if (end.cq == nullptr) {
    EXPECT_OK(ib_create_cq(ca, &queue, &end, on_event, &end.cq));
  }
  const ib_mr_create_t region{end.memory.data(), end.memory.size(), kAllAccess | IB_AC_MW_BIND};
  EXPECT_OK(ib_reg_mem(pd, &region, &end.lkey, &end.rkey, &end.mr));
  shape.sq_depth = shape.rq_depth = 40;
  shape.sq_sge = shape.rq_sge = 1;
  shape.h_sq_cq = shape.h_rq_cq = end.cq;
  EXPECT_OK(ib_create_qp(pd, &shape, &end, on_event, &end.qp));
  if (shape.qp_type != IB_QPT_UNRELIABLE_DGRM) {
    const ib_qp_mod_t init{IB_QPS_INIT, {.init = {.primary_port = 1, .access_ctrl = kAllAccess}}};
    EXPECT_OK(ib_modify_qp(end.qp, &init));
  }
  return end;
}

ib_cm_listen_t Ibal::listening() const { return {.svc_id = service, .pfn_cm_req_cb = on_request}; }

Listener& Ibal::listen(const ib_cm_listen_t& wanted) {
  Listener& listener = listeners_.emplace_back();
  EXPECT_OK(ib_cm_listen(al, &wanted, &listener, &listener.handle));
  return listener;
}

ib_cm_req_t Ibal::request_from(End& end, const Data& data) {
  return {.svc_id = service,
          .p_primary_path = &path,
          .pfn_cm_rep_cb = on_reply,
          .p_req_pdata = data.data(),
          .req_length = length_of(data),
          .h_qp = end.qp,
          .resp_res = 2,
          .init_depth = 2,
          .rnr_nak_timeout = 12,
          .rnr_retry_cnt = 7,
          .retry_cnt = 7,
          .pfn_cm_mra_cb = on_delay,
          .pfn_cm_rej_cb = on_rejection,
          .h_al = al,
          .sidr_context = &end};
}

ib_cm_rep_t Ibal::reply_from(End& end, const Data& data) {
  return {.p_rep_pdata = data.data(),
          .rep_length = length_of(data),
          .h_qp = end.qp,
          .access_ctrl = kAllAccess,
          .init_depth = 2,
          .rnr_nak_timeout = 12,
          .rnr_retry_cnt = 7,
          .pfn_cm_rej_cb = on_rejection,
          .pfn_cm_mra_cb = on_delay,
          .pfn_cm_rtu_cb = on_ready,
          .pfn_cm_dreq_cb = on_peer_left};
}

ib_cm_rtu_t Ibal::ready(const Data& data) {
  return {
      .p_rtu_pdata = data.data(), .rtu_length = length_of(data), .pfn_cm_dreq_cb = on_peer_left};
}

ib_cm_dreq_t Ibal::farewell_from(End& end) {
  return {.h_qp = end.qp, .pfn_cm_drep_cb = on_disconnected};
}

void Ibal::connect(End& client, End& server) {
  Listener& listener = listen(listening());
  const ib_cm_req_t request = request_from(client);
  ASSERT_OK(ib_cm_req(&request));
  const ib_cm_rep_t reply = reply_from(server);
  ASSERT_OK(ib_cm_rep(listener.expect("REQ").handle, &reply));
  const ib_cm_rtu_t confirmation = ready();
  ASSERT_OK(ib_cm_rtu(client.expect("REP").handle, &confirmation));
  server.expect("RTU");
  ASSERT_OK(ib_cm_cancel(listener.handle, ib_sync_destroy));
}

void Ibal::await_callbacks() {
  Inbox<bool> done;
  ib_pd_handle_t marker = nullptr;
  ASSERT_OK(ib_alloc_pd(ca, IB_PDT_NORMAL, &done, &marker));
  ASSERT_OK(
      ib_dealloc_pd(marker, [](void* context) { context_as<Inbox<bool>>(context).put(true); }));
  done.take();
}

}  // namespace ibal_tests
