// interfaces::Link on uDAPL.
#include "../interfaces/link.h"

#include <dat2/udat.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace interfaces {
namespace {

constexpr DAT_TIMEOUT kDaplPatience = 60'000'000;

[[noreturn]] void throw_dapl_failure(DAT_RETURN status, const char* call) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  dat_strerror(status, &type, &subtype);
  throw std::runtime_error{std::string{call} + ": " + type + ' ' + subtype};
}

void check_dapl(DAT_RETURN status, const char* call) {
  if (status != DAT_SUCCESS) throw_dapl_failure(status, call);
}

struct CloseAdapter {
  void operator()(DAT_IA_HANDLE ia) const { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }
};
using OpenAdapter = std::unique_ptr<void, CloseAdapter>;

OpenAdapter open_adapter_with(in_addr local) {
  DAT_COUNT count = 0;
  check_dapl(dat_registry_list_providers(0, &count, nullptr), "dat_registry_list_providers");
  std::vector<DAT_PROVIDER_INFO> providers(count);
  std::vector<DAT_PROVIDER_INFO*> list;
  list.reserve(count);
  for (DAT_PROVIDER_INFO& each : providers) list.push_back(&each);
  check_dapl(dat_registry_list_providers(count, &count, list.data()),
             "dat_registry_list_providers");
  for (const DAT_PROVIDER_INFO& each : providers) {
    DAT_EVD_HANDLE errors = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    if (dat_ia_open(each.ia_name, 8, &errors, &ia) != DAT_SUCCESS) continue;
    OpenAdapter adapter{ia};
    DAT_IA_ATTR attributes;
    check_dapl(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr),
               "dat_ia_query");
    const auto& own = *reinterpret_cast<const sockaddr_in*>(attributes.ia_address_ptr);
    if (own.sin_family == AF_INET && own.sin_addr.s_addr == local.s_addr) return adapter;
  }
  throw std::runtime_error{"dat_ia_open: no adapter has the address"};
}

class DaplLink final : public Link {
 public:
  explicit DaplLink(in_addr local) : ia_{open_adapter_with(local)} {
    DAT_PZ_HANDLE zone = DAT_HANDLE_NULL;
    check_dapl(dat_pz_create(ia_.get(), &zone), "dat_pz_create");
    DAT_LMR_HANDLE region = DAT_HANDLE_NULL;
    check_dapl(
        dat_lmr_create(ia_.get(), DAT_MEM_TYPE_VIRTUAL, {memory_.data()}, memory_.size(), zone,
                       DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &region, &lkey_, &rkey_, {}, {}),
        "dat_lmr_create");
    const DAT_EP_ATTR shape{.max_message_size = kMemoryBytes,
                            .max_rdma_size = kMemoryBytes,
                            .max_recv_dtos = kDepth,
                            .max_request_dtos = kDepth,
                            .max_recv_iov = 1,
                            .max_request_iov = 1,
                            .max_rdma_read_in = 4,
                            .max_rdma_read_out = 4};
    check_dapl(dat_ep_create(ia_.get(), zone, transfers_, transfers_, connections_, &shape, &ep_),
               "dat_ep_create");
  }

  void listen(std::uint16_t port) override {
    DAT_PSP_HANDLE point = DAT_HANDLE_NULL;
    check_dapl(dat_psp_create(ia_.get(), port, requests_, DAT_PSP_CONSUMER_FLAG, &point),
               "dat_psp_create");
  }
  void accept() override {
    const DAT_EVENT request = await(requests_, DAT_CONNECTION_REQUEST_EVENT);
    check_dapl(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, ep_, 0, nullptr),
               "dat_cr_accept");
    await(connections_, DAT_CONNECTION_EVENT_ESTABLISHED);
  }
  void connect(const sockaddr_in& server) override {
    sockaddr_in host = server;
    check_dapl(dat_ep_connect(ep_, reinterpret_cast<sockaddr*>(&host), ntohs(host.sin_port),
                              kDaplPatience, 0, nullptr, {}, {}),
               "dat_ep_connect");
    await(connections_, DAT_CONNECTION_EVENT_ESTABLISHED);
  }
  void disconnect() override {
    check_dapl(dat_ep_disconnect(ep_, DAT_CLOSE_ABRUPT_FLAG), "dat_ep_disconnect");
  }
  void await_disconnection() override { await(connections_, DAT_CONNECTION_EVENT_DISCONNECTED); }

  std::span<std::byte> memory() override { return memory_; }
  Remote expose(std::size_t offset) override { return {address_of(offset), rkey_}; }

  void receive(std::uint64_t id, Local into) override {
    DAT_LMR_TRIPLET sink = segment(into);
    check_dapl(dat_ep_post_recv(ep_, 1, &sink, {.as_64 = id}, {}), "dat_ep_post_recv");
  }
  void send(std::uint64_t id, Local from) override {
    DAT_LMR_TRIPLET source = segment(from);
    check_dapl(dat_ep_post_send(ep_, 1, &source, {.as_64 = id}, {}), "dat_ep_post_send");
  }
  void write(std::uint64_t id, Local from, Remote to) override {
    DAT_LMR_TRIPLET source = segment(from);
    const DAT_RMR_TRIPLET sink{to.address, from.bytes, to.rkey};
    check_dapl(dat_ep_post_rdma_write(ep_, 1, &source, {.as_64 = id}, &sink, {}),
               "dat_ep_post_rdma_write");
  }
  void read(std::uint64_t id, Local into, Remote from) override {
    DAT_LMR_TRIPLET sink = segment(into);
    const DAT_RMR_TRIPLET source{from.address, into.bytes, from.rkey};
    check_dapl(dat_ep_post_rdma_read(ep_, 1, &sink, {.as_64 = id}, &source, {}),
               "dat_ep_post_rdma_read");
  }
  std::optional<Completion> poll() override {
    DAT_EVENT event;
    const DAT_RETURN status = dat_evd_dequeue(transfers_, &event);
    if (status == DAT_QUEUE_EMPTY) return {};
    check_dapl(status, "dat_evd_dequeue");
    const DAT_DTO_COMPLETION_EVENT_DATA& done = event.event_data.dto_completion_event_data;
    return Completion{done.user_cookie.as_64, done.status == DAT_DTO_SUCCESS,
                      done.transfered_length};
  }

 private:
  DAT_EVD_HANDLE dispatcher(DAT_EVD_FLAGS flags) {
    DAT_EVD_HANDLE made = DAT_HANDLE_NULL;
    check_dapl(dat_evd_create(ia_.get(), 2 * kDepth, {}, flags, &made), "dat_evd_create");
    return made;
  }
  static DAT_EVENT await(DAT_EVD_HANDLE dispatcher, DAT_EVENT_NUMBER expected) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    check_dapl(dat_evd_wait(dispatcher, kDaplPatience, 1, &event, &more), "dat_evd_wait");
    if (event.event_number == expected) return event;
    throw std::runtime_error{"dat_evd_wait: event " + std::to_string(event.event_number) +
                             " instead of " + std::to_string(expected)};
  }
  DAT_VADDR address_of(std::size_t offset) const {
    return reinterpret_cast<DAT_VADDR>(memory_.data() + offset);
  }
  DAT_LMR_TRIPLET segment(Local part) const { return {address_of(part.offset), part.bytes, lkey_}; }

  std::vector<std::byte> memory_ = std::vector<std::byte>(kMemoryBytes);
  OpenAdapter ia_;
  DAT_EVD_HANDLE transfers_ = dispatcher(DAT_EVD_DTO_FLAG);
  DAT_EVD_HANDLE connections_ = dispatcher(DAT_EVD_CONNECTION_FLAG);
  DAT_EVD_HANDLE requests_ = dispatcher(DAT_EVD_CR_FLAG);
  DAT_EP_HANDLE ep_ = DAT_HANDLE_NULL;
  DAT_LMR_CONTEXT lkey_ = 0;
  DAT_RMR_CONTEXT rkey_ = 0;
};

}  // namespace

std::unique_ptr<Link> dapl_link(in_addr local) { return std::make_unique<DaplLink>(local); }

}  // namespace interfaces
