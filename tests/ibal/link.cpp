// interfaces::Link on IBAL. It speaks rdma_cm's protocol, so its peer need not be IBAL.
#include "../interfaces/link.h"

#include <iba/ib_al.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "inbox.h"

namespace interfaces {
namespace {

void must(ib_api_status_t status, const char* call) {
  if (status != IB_SUCCESS)
    throw std::runtime_error{std::string{call} + ": " + ib_get_err_str(status)};
}

ib_gid_t mapped(in_addr address) {
  ib_gid_t gid{};
  gid.raw[10] = gid.raw[11] = 0xFF;
  memcpy(&gid.raw[12], &address, sizeof address);
  return gid;
}

class IbalLink final : public Link {
 public:
  explicit IbalLink(in_addr local) : local_{local} {
    ib_al_handle_t al = nullptr;
    must(ib_open_al(&al), "ib_open_al");
    al_.reset(al);
    const ib_gid_t gid = mapped(local);
    must(ib_get_ca_by_gid(al, &gid, &adapter_), "ib_get_ca_by_gid");
    ib_ca_handle_t ca = nullptr;
    must(ib_open_ca(al, adapter_, nullptr, nullptr, &ca), "ib_open_ca");
    ib_pd_handle_t pd = nullptr;
    must(ib_alloc_pd(ca, IB_PDT_NORMAL, nullptr, &pd), "ib_alloc_pd");
    ib_cq_create_t queue{2 * kDepth, [](ib_cq_handle_t /*cq*/, void* /*context*/) {}};
    must(ib_create_cq(ca, &queue, nullptr, nullptr, &cq_), "ib_create_cq");
    const ib_mr_create_t region{memory_.data(), memory_.size(), kAccess};
    ib_mr_handle_t mr = nullptr;
    must(ib_reg_mem(pd, &region, &lkey_, &rkey_, &mr), "ib_reg_mem");
    const ib_qp_create_t pair{
        IB_QPT_RELIABLE_CONN, 0, kDepth, kDepth, 1, 1, cq_, cq_, nullptr, TRUE};
    must(ib_create_qp(pd, &pair, this, nullptr, &qp_), "ib_create_qp");
    const ib_qp_mod_t init{IB_QPS_INIT, {.init = {.primary_port = 1, .access_ctrl = kAccess}}};
    must(ib_modify_qp(qp_, &init), "ib_modify_qp");
  }

  void listen(std::uint16_t port) override {
    const ib_cm_listen_t wanted{.svc_id = ib_cm_rdma_sid(IPPROTO_TCP, cl_hton16(port)),
                                .ca_guid = adapter_,
                                .pfn_cm_req_cb =
                                    [](ib_cm_req_rec_t* request) {
                                      self(request->context).requests_.put(request->h_cm_req);
                                    },
                                .qp_type = IB_QPT_RELIABLE_CONN};
    ib_listen_handle_t listener = nullptr;
    must(ib_cm_listen(al_.get(), &wanted, this, &listener), "ib_cm_listen");
  }

  void accept() override {
    const ib_cm_rep_t reply{
        .h_qp = qp_,
        .qp_type = IB_QPT_RELIABLE_CONN,
        .access_ctrl = kAccess,
        .init_depth = kReads,
        .rnr_nak_timeout = kRnrTimer,
        .rnr_retry_cnt = kRetries,
        .pfn_cm_rej_cb = on_rejection,
        .pfn_cm_rtu_cb = [](ib_cm_rtu_rec_t* ready) { self(ready->qp_context).steps_.put({}); },
        .pfn_cm_dreq_cb = on_peer_left};
    must(ib_cm_rep(requests_.take(), &reply), "ib_cm_rep");
    await_step("ib_cm_rep");
  }

  void connect(const sockaddr_in& server) override {
    ib_path_rec_t path{.dgid = mapped(server.sin_addr), .sgid = mapped(local_)};
    const ib_cm_rdma_req_t header{.ipv = IB_REQ_CM_RDMA_IPV4,
                                  .src_ip_addr = {0, 0, 0, local_.s_addr},
                                  .dst_ip_addr = {0, 0, 0, server.sin_addr.s_addr}};
    const ib_cm_req_t request{
        .svc_id = ib_cm_rdma_sid(IPPROTO_TCP, server.sin_port),
        .p_primary_path = &path,
        .pfn_cm_rep_cb =
            [](ib_cm_rep_rec_t* reply) { self(reply->qp_context).steps_.put({reply->h_cm_rep}); },
        .p_req_pdata = reinterpret_cast<const std::uint8_t*>(&header),
        .req_length = sizeof header,
        .qp_type = IB_QPT_RELIABLE_CONN,
        .h_qp = qp_,
        .resp_res = kReads,
        .init_depth = kReads,
        .rnr_nak_timeout = kRnrTimer,
        .rnr_retry_cnt = kRetries,
        .retry_cnt = kRetries,
        .pfn_cm_rej_cb = on_rejection};
    must(ib_cm_req(&request), "ib_cm_req");
    const ib_cm_rtu_t ready{.access_ctrl = kAccess, .pfn_cm_dreq_cb = on_peer_left};
    must(ib_cm_rtu(await_step("ib_cm_req"), &ready), "ib_cm_rtu");
  }

  void disconnect() override {
    const ib_cm_dreq_t request{
        .qp_type = IB_QPT_RELIABLE_CONN,
        .h_qp = qp_,
        .pfn_cm_drep_cb = [](ib_cm_drep_rec_t* reply) { self(reply->qp_context).steps_.put({}); }};
    const ib_api_status_t status = ib_cm_dreq(&request);
    if (status != IB_INVALID_STATE) must(status, "ib_cm_dreq");  // Unless the peer was first.
    await_step("ib_cm_dreq");
  }

  void await_disconnection() override { await_step("the peer's ib_cm_dreq"); }

  std::span<std::byte> memory() override { return memory_; }
  Remote expose(std::size_t offset) override { return {address_of(offset), cl_ntoh32(rkey_)}; }

  void receive(std::uint64_t id, Local into) override {
    ib_local_ds_t segment{address_of(into.offset), into.bytes, lkey_};
    ib_recv_wr_t request{nullptr, id, 1, &segment};
    must(ib_post_recv(qp_, &request, nullptr), "ib_post_recv");
  }
  void send(std::uint64_t id, Local from) override { post(WR_SEND, id, from, {}); }
  void write(std::uint64_t id, Local from, Remote to) override {
    post(WR_RDMA_WRITE, id, from, to);
  }
  void read(std::uint64_t id, Local into, Remote from) override {
    post(WR_RDMA_READ, id, into, from);
  }

  std::optional<Completion> poll() override {
    ib_wc_t entry;
    entry.p_next = nullptr;
    ib_wc_t* unused = &entry;
    ib_wc_t* done = nullptr;
    const ib_api_status_t status = ib_poll_cq(cq_, &unused, &done);
    if (status == IB_NOT_FOUND) return {};
    must(status, "ib_poll_cq");
    return Completion{done->wr_id, done->status == IB_WCS_SUCCESS, done->length};
  }

 private:
  static constexpr ib_access_t kAccess = IB_AC_LOCAL_WRITE | IB_AC_RDMA_READ | IB_AC_RDMA_WRITE;
  static constexpr std::uint8_t kReads = 16;
  static constexpr std::uint8_t kRetries = 7;
  static constexpr std::uint8_t kRnrTimer = 12;

  struct Step {
    ib_cm_handle_t message{};
    std::optional<int> rejection;
  };
  struct Close {
    void operator()(ib_al_handle_t al) const { ib_close_al(al); }
  };

  static IbalLink& self(const void* context) {
    return *static_cast<IbalLink*>(const_cast<void*>(context));
  }
  static void on_rejection(ib_cm_rej_rec_t* record) {
    self(record->qp_context).steps_.put({.rejection = cl_ntoh16(record->rej_status)});
  }
  static void on_peer_left(ib_cm_dreq_rec_t* request) {
    const ib_cm_drep_t reply{};
    ib_cm_drep(request->h_cm_dreq, &reply);
    self(request->qp_context).steps_.put({});
  }

  ib_cm_handle_t await_step(const std::string& call) {
    const Step step = steps_.take();
    if (step.rejection)
      throw std::runtime_error{call + ": rejected for reason " + std::to_string(*step.rejection)};
    return step.message;
  }

  std::uint64_t address_of(std::size_t offset) {
    return reinterpret_cast<std::uintptr_t>(memory_.data() + offset);
  }

  void post(ib_wr_type_t type, std::uint64_t id, Local local, Remote remote) {
    ib_local_ds_t segment{address_of(local.offset), local.bytes, lkey_};
    ib_send_wr_t request{.wr_id = id, .ds_array = &segment, .num_ds = 1, .wr_type = type};
    request.remote_ops = {remote.address, cl_hton32(remote.rkey)};
    must(ib_post_send(qp_, &request, nullptr), "ib_post_send");
  }

  in_addr local_;
  std::vector<std::byte> memory_ = std::vector<std::byte>(kMemoryBytes);
  ibal_tests::Inbox<ib_cm_handle_t> requests_;
  ibal_tests::Inbox<Step> steps_;
  std::unique_ptr<_ib_al, Close> al_;  // Closing it ends everything, so it is last to be made.
  ib_net64_t adapter_ = 0;
  ib_cq_handle_t cq_ = nullptr;
  ib_qp_handle_t qp_ = nullptr;
  net32_t lkey_ = 0;
  net32_t rkey_ = 0;
};

}  // namespace

std::unique_ptr<Link> ibal_link(in_addr local) { return std::make_unique<IbalLink>(local); }

}  // namespace interfaces
