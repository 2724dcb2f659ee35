#include "fixture.h"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace dapl_test {
namespace {

void require(DAT_RETURN status, const char* call) {
  if (status != DAT_SUCCESS) throw std::runtime_error{std::string{call} + ": " + name_of(status)};
}
#define REQUIRE(call) require(call, #call)

}  // namespace

std::string name_of(DAT_RETURN status) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  dat_strerror(status, &type, &subtype);
  return type;
}

bool is_netdirect() { return std::getenv("ANYVERBS_ND_PROVIDER") != nullptr; }

DAT_EVENT next(DAT_EVD_HANDLE evd) {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  REQUIRE(dat_evd_wait(evd, kPatience, 1, &event, &more));
  EXPECT_EQ(event.evd_handle, evd);
  return event;
}

DAT_EVENT next(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected) {
  const DAT_EVENT event = next(evd);
  if (event.event_number == expected) return event;
  throw std::runtime_error{
      (testing::Message{} << std::hex << "event " << event.event_number << ", not " << expected)
          .GetString()};
}

DAT_DTO_COMPLETION_EVENT_DATA next_transfer(DAT_EVD_HANDLE evd) {
  return next(evd, DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data;
}

bool is_empty(DAT_EVD_HANDLE evd) {
  DAT_EVENT event;
  return dat_evd_dequeue(evd, &event) == DAT_QUEUE_EMPTY;
}

void await_waiter(DAT_EVD_HANDLE evd) {
  while (is_empty(evd)) Sleep(1);
}

DAT_RETURN post_software_event(DAT_EVD_HANDLE evd, void* pointer) {
  const DAT_EVENT event{DAT_SOFTWARE_EVENT, {}, {.software_event_data = {pointer}}};
  return dat_evd_post_se(evd, &event);
}

std::string text_of(const void* data, DAT_COUNT size) {
  const auto* const text = static_cast<const char*>(data);
  return size != 0 ? std::string{text, strnlen(text, size)} : "";
}

std::string text_of(const DAT_EVENT& connection_event) {
  const DAT_CONNECTION_EVENT_DATA& news = connection_event.event_data.connect_event_data;
  return text_of(news.private_data, news.private_data_size);
}

DAT_CR_PARAM describe(DAT_CR_HANDLE request) {
  DAT_CR_PARAM param;
  REQUIRE(dat_cr_query(request, DAT_CR_FIELD_ALL, &param));
  return param;
}

DAT_EP_PARAM describe_endpoint(DAT_EP_HANDLE ep) {
  DAT_EP_PARAM param;
  REQUIRE(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
  return param;
}

Side::Side() {
  REQUIRE(dat_ia_open("ibnic0v2", 8, &errors, &ia));
  REQUIRE(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider));
  receives = new_dispatcher(DAT_EVD_DTO_FLAG);
  requests = new_dispatcher(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
  connections = new_dispatcher(DAT_EVD_CONNECTION_FLAG);
  arrivals = new_dispatcher(DAT_EVD_CR_FLAG);
  REQUIRE(dat_pz_create(ia, &zone));
  REQUIRE(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {memory.data()}, memory.size(), zone,
                         DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &lkey, &rkey, {}, {}));
  ep = new_endpoint();
}

DAT_EVD_HANDLE Side::new_dispatcher(int flags, DAT_COUNT length, DAT_CNO_HANDLE cno) {
  DAT_EVD_HANDLE made = {};
  REQUIRE(dat_evd_create(ia, length, cno, static_cast<DAT_EVD_FLAGS>(flags), &made));
  return made;
}

DAT_EP_HANDLE Side::new_endpoint(const DAT_EP_ATTR* attributes) {
  DAT_EP_HANDLE made = {};
  REQUIRE(dat_ep_create(ia, zone, receives, requests, connections, attributes, &made));
  return made;
}

DAT_LMR_PARAM Side::new_region(DAT_MEM_PRIV_FLAGS privileges) {
  DAT_LMR_HANDLE made = {};
  REQUIRE(dat_lmr_create(ia, DAT_MEM_TYPE_LMR, {.for_lmr_handle = lmr}, 0, zone, privileges,
                         DAT_VA_TYPE_VA, &made, {}, {}, {}, {}));
  DAT_LMR_PARAM param;
  REQUIRE(dat_lmr_query(made, DAT_LMR_FIELD_ALL, &param));
  return param;
}

DAT_VADDR Side::address_of(std::size_t offset) const {
  return reinterpret_cast<DAT_VADDR>(memory.data() + offset);
}

DAT_LMR_TRIPLET Side::local(std::size_t offset, DAT_SEG_LENGTH bytes) const {
  return {address_of(offset), bytes, lkey};
}

DAT_RMR_TRIPLET Side::remote(std::size_t offset, DAT_SEG_LENGTH bytes) const {
  return {address_of(offset), bytes, rkey};
}

DAT_LMR_TRIPLET Side::put(std::size_t offset, std::string_view text) {
  return local(offset, text.copy(memory.data() + offset, text.size()));
}

std::string Side::get(std::size_t offset, std::size_t bytes) const {
  return {memory.data() + offset, bytes};
}

DAT_RETURN Side::receive(std::size_t offset) {
  DAT_LMR_TRIPLET sink = local(offset, 64);
  return dat_ep_post_recv(ep, 1, &sink, cookie(offset), {});
}

DAT_RETURN Side::send(std::string_view text, int flags) {
  DAT_LMR_TRIPLET source = put(used, text);
  used += text.size();
  return dat_ep_post_send(ep, 1, &source, cookie(text.size()),
                          static_cast<DAT_COMPLETION_FLAGS>(flags));
}

DAT_RETURN Side::write(std::string_view text, const DAT_RMR_TRIPLET& to) {
  DAT_LMR_TRIPLET source = put(used, text);
  used += text.size();
  return dat_ep_post_rdma_write(ep, 1, &source, cookie(text.size()), &to, {});
}

std::string Side::next_message() {
  const DAT_DTO_COMPLETION_EVENT_DATA done = next_transfer(receives);
  EXPECT_EQ(done.status, DAT_DTO_SUCCESS);
  EXPECT_EQ(done.operation, DAT_DTO_RECEIVE);
  return get(done.user_cookie.as_64, done.transfered_length);
}

void Pair::listen(DAT_PSP_FLAGS flags) {
  REQUIRE(dat_psp_create_any(server.ia, &qualifier, server.arrivals, flags, &point));
}

DAT_RETURN Pair::call(std::string_view data, DAT_TIMEOUT timeout) {
  return dat_ep_connect(client.ep, server.limits.ia_address_ptr, qualifier, timeout,
                        static_cast<DAT_COUNT>(data.size()), data.data(), {}, {});
}

DAT_CR_HANDLE Pair::next_request() {
  return next(server.arrivals, DAT_CONNECTION_REQUEST_EVENT)
      .event_data.cr_arrival_event_data.cr_handle;
}

void Pair::accept(DAT_CR_HANDLE request) {
  REQUIRE(dat_cr_accept(request, server.ep, 0, nullptr));
  next(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  next(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

void Pair::connect() {
  if (point == DAT_HANDLE_NULL) listen();
  REQUIRE(call());
  accept(next_request());
}

void Pair::expect_a_message_to_pass() {
  REQUIRE(server.receive(0));
  REQUIRE(client.send("it works"));
  EXPECT_EQ(server.next_message(), "it works");
  EXPECT_EQ(next_transfer(client.requests).status, DAT_DTO_SUCCESS);
}

DAT_CONN_QUAL Pair::free_qualifier() {
  DAT_CONN_QUAL chosen = 0;
  DAT_PSP_HANDLE holder = {};
  REQUIRE(dat_psp_create_any(server.ia, &chosen, server.arrivals, {}, &holder));
  REQUIRE(dat_psp_free(holder));
  return chosen;
}

}  // namespace dapl_test
