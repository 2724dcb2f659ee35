// Link on plain verbs and rdmacm, which the other interfaces are compared with.
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "link.h"

namespace interfaces {
namespace {

constexpr int kResolveMilliseconds = 60'000;
constexpr std::uint8_t kReads = 4;
constexpr std::uint8_t kMostRetries = 7;

void check_verbs(bool done, const char* call) {
  if (!done) throw std::system_error{errno, std::generic_category(), call};
}

template <auto kRelease>
struct ReleaseWith {
  void operator()(auto* object) const { kRelease(object); }
};
template <class Object, auto kRelease>
using Owned = std::unique_ptr<Object, ReleaseWith<kRelease>>;
using OwnedId = Owned<rdma_cm_id, rdma_destroy_ep>;

class VerbsLink final : public Link {
 public:
  explicit VerbsLink(in_addr local) : local_{local} {
    check_verbs(channel_ != nullptr, "rdma_create_event_channel");
    on_device_ = id_toward({AF_INET, 0, local});  // Binding to loopback would choose no device.
    pd_.reset(ibv_alloc_pd(on_device_->verbs));
    check_verbs(pd_ != nullptr, "ibv_alloc_pd");
    cq_.reset(ibv_create_cq(on_device_->verbs, 2 * kDepth, nullptr, nullptr, 0));
    check_verbs(cq_ != nullptr, "ibv_create_cq");
    mr_.reset(
        ibv_reg_mr(pd_.get(), memory_.data(), memory_.size(),
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE));
    check_verbs(mr_ != nullptr, "ibv_reg_mr");
  }

  void listen(std::uint16_t port) override {
    listener_ = bound_id(port);
    check_verbs(rdma_listen(listener_.get(), 1) == 0, "rdma_listen");
  }
  void accept() override {
    id_.reset(await(RDMA_CM_EVENT_CONNECT_REQUEST));
    establish(rdma_accept, "rdma_accept");
  }
  void connect(const sockaddr_in& server) override {
    id_ = id_toward(server);
    check_verbs(rdma_resolve_route(id_.get(), kResolveMilliseconds) == 0, "rdma_resolve_route");
    await(RDMA_CM_EVENT_ROUTE_RESOLVED);
    establish(rdma_connect, "rdma_connect");
  }
  void disconnect() override { check_verbs(rdma_disconnect(id_.get()) == 0, "rdma_disconnect"); }
  void await_disconnection() override {
    await(RDMA_CM_EVENT_DISCONNECTED);
    disconnect();
  }

  std::span<std::byte> memory() override { return memory_; }
  Remote expose(std::size_t offset) override { return {address_of(offset), mr_->rkey}; }

  void receive(std::uint64_t id, Local into) override {
    if (qp_ == nullptr) {
      early_receives_.emplace_back(id, into);
      return;
    }
    ibv_sge sink = segment(into);
    ibv_recv_wr request{.wr_id = id, .sg_list = &sink, .num_sge = 1};
    ibv_recv_wr* bad = nullptr;
    check_verbs(ibv_post_recv(qp_, &request, &bad) == 0, "ibv_post_recv");
  }
  void send(std::uint64_t id, Local from) override { post(IBV_WR_SEND, id, from, {}); }
  void write(std::uint64_t id, Local from, Remote to) override {
    post(IBV_WR_RDMA_WRITE, id, from, to);
  }
  void read(std::uint64_t id, Local into, Remote from) override {
    post(IBV_WR_RDMA_READ, id, into, from);
  }
  std::optional<Completion> poll() override {
    ibv_wc done;
    const int count = ibv_poll_cq(cq_.get(), 1, &done);
    if (count == 0) return {};
    check_verbs(count == 1, "ibv_poll_cq");
    return Completion{done.wr_id, done.status == IBV_WC_SUCCESS, done.byte_len};
  }

 private:
  OwnedId bound_id(std::uint16_t port) {
    rdma_cm_id* id = nullptr;
    check_verbs(rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
    OwnedId owned{id};
    sockaddr_in address{AF_INET, htons(port), local_};
    check_verbs(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)) == 0, "rdma_bind_addr");
    return owned;
  }

  OwnedId id_toward(sockaddr_in peer) {
    OwnedId id = bound_id(0);
    check_verbs(rdma_resolve_addr(id.get(), nullptr, reinterpret_cast<sockaddr*>(&peer),
                                  kResolveMilliseconds) == 0,
                "rdma_resolve_addr");
    await(RDMA_CM_EVENT_ADDR_RESOLVED);
    return id;
  }

  // Returns the event's id.
  rdma_cm_id* await(rdma_cm_event_type expected) {
    rdma_cm_event* event = nullptr;
    check_verbs(rdma_get_cm_event(channel_.get(), &event) == 0, "rdma_get_cm_event");
    const rdma_cm_event seen = *event;
    rdma_ack_cm_event(event);
    if (seen.event == expected) return seen.id;
    throw std::runtime_error{std::string{"rdma_get_cm_event: "} + rdma_event_str(seen.event)};
  }

  void establish(decltype(&rdma_connect) start, const char* call) {
    ibv_qp_init_attr shape{.send_cq = cq_.get(),
                           .recv_cq = cq_.get(),
                           .cap = {kDepth, kDepth, 1, 1},
                           .qp_type = IBV_QPT_RC,
                           .sq_sig_all = 1};
    check_verbs(rdma_create_qp(id_.get(), pd_.get(), &shape) == 0, "rdma_create_qp");
    qp_ = id_->qp;
    for (const auto& [id, into] : early_receives_) receive(id, into);
    rdma_conn_param terms{.responder_resources = kReads,
                          .initiator_depth = kReads,
                          .retry_count = kMostRetries,
                          .rnr_retry_count = kMostRetries};
    check_verbs(start(id_.get(), &terms) == 0, call);
    await(RDMA_CM_EVENT_ESTABLISHED);
  }

  void post(ibv_wr_opcode operation, std::uint64_t id, Local local, Remote remote) {
    ibv_sge part = segment(local);
    ibv_send_wr request{.wr_id = id,
                        .sg_list = &part,
                        .num_sge = 1,
                        .opcode = operation,
                        .wr = {.rdma = {remote.address, remote.rkey}}};
    ibv_send_wr* bad = nullptr;
    check_verbs(ibv_post_send(qp_, &request, &bad) == 0, "ibv_post_send");
  }

  std::uint64_t address_of(std::size_t offset) const {
    return reinterpret_cast<std::uintptr_t>(memory_.data() + offset);
  }
  ibv_sge segment(Local part) const { return {address_of(part.offset), part.bytes, mr_->lkey}; }

  in_addr local_;
  std::vector<std::byte> memory_ = std::vector<std::byte>(kMemoryBytes);
  Owned<rdma_event_channel, rdma_destroy_event_channel> channel_{rdma_create_event_channel()};
  OwnedId on_device_;
  Owned<ibv_pd, ibv_dealloc_pd> pd_;
  Owned<ibv_cq, ibv_destroy_cq> cq_;
  Owned<ibv_mr, ibv_dereg_mr> mr_;
  OwnedId listener_;
  OwnedId id_;
  ibv_qp* qp_ = nullptr;
  // A server has its queue pair only once the request has come.
  std::vector<std::pair<std::uint64_t, Local>> early_receives_;
};

}  // namespace

std::unique_ptr<Link> verbs_link(in_addr local) { return std::make_unique<VerbsLink>(local); }

}  // namespace interfaces
