// A user of the private table, which keeps what it is told until a test asks for it.
#pragma once

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>

#include "fixture/endpoint.h"
#include "private/table.h"

namespace anyverbs::test {

inline constexpr IpAddress kLoopback = IpAddress::v4({127, 0, 0, 1});

inline const table::Table& calls() { return *anyverbs_private_table(table::kVersion); }

// Other runs on this host have other ids. A forked child has the same.
inline const std::uint64_t kService = 0x7E57ULL << 48 | std::uint64_t(getpid()) << 16;

inline void must(Status status) {
  if (!status) throw std::runtime_error{status.error().reason};
}
template <class T>
T must(const Result<T>& result) {
  must(Status{result.error()});
  return *result;
}

inline table::PrivateData data_of(std::string_view text) { return std::as_bytes(std::span{text}); }

class Client {
 public:
  template <class What>
  struct Told : What {
    table::Connection* connection = nullptr;
    std::string text;  // The private data, up to its padding.
  };

  Client() = default;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    while (!services_.empty()) release(*services_.begin());
    while (!connections_.empty()) destroy(*connections_.begin());
  }

  Result<table::Service*> keep(Result<table::Service*> service) {
    if (service) services_.insert(*service);
    return service;
  }
  Result<table::Service*> claim(const table::Binding& binding, std::uint64_t id = kService) {
    return keep(calls().claim(endpoint.device.context(), id, binding));
  }
  Status listen(table::Service* service, std::uint32_t backlog = 16) {
    return calls().listen(service, backlog, {on_request, this});
  }
  table::Service* serve(const IpAddress& address = kLoopback, std::uint32_t backlog = 16) {
    table::Service* const service = must(claim({address}, service_id));
    must(listen(service, backlog));
    return service;
  }
  void release(table::Service* service) {
    calls().release(service);
    services_.erase(service);
  }

  // A new queue pair number each time, or the peer would take the last connection for stale.
  table::Offer offer() const {
    static std::uint32_t count = 0;
    return {.qp_number = (endpoint.qp.number() & 0xFF'F000) | (++count & 0xFFF)};
  }
  table::Offer real_offer() const {
    return {endpoint.qp.number(), endpoint.qp.address().first_psn, 2, 2, 7, 7};
  }

  table::Connection* connect(const table::Offer& offer, std::string_view text = {},
                             table::Patience patience = {}) {
    auto* const slot = new_slot();
    must(calls().connect(endpoint.device.context(), service_id, {kLoopback, kLoopback},
                         table::Transport::kRc, offer, data_of(text), patience, {on_event, slot},
                         &slot->connection));
    return adopt(slot->connection);
  }
  table::Connection* connect() { return connect(offer()); }
  table::Connection* look_up(std::string_view text = {}) {
    auto* const slot = new_slot();
    must(calls().look_up(endpoint.device.context(), kService, {kLoopback, kLoopback}, data_of(text),
                         {}, {on_event, slot}, &slot->connection));
    return adopt(slot->connection);
  }
  void destroy(table::Connection* connection) {
    calls().destroy(connection);
    const std::lock_guard guard{mutex_};
    connections_.erase(connection);
  }

  // These two make no call while they wait, and throw if nothing comes.
  Told<table::Request> next_request() { return next(requests_); }
  Told<table::Event> expect(table::Event::Kind kind) {
    Told<table::Event> event = next(events_);
    EXPECT_EQ(static_cast<int>(event.kind), static_cast<int>(kind));
    return event;
  }
  bool hears_nothing() {
    std::unique_lock guard{mutex_};
    return !told_.wait_for(guard, kQuiet, [&] { return !requests_.empty() || !events_.empty(); });
  }

  // The two halves of setting up a connection that has no queue pairs.
  table::Connection* dial() {
    table::Connection* const connection = connect();
    expect(table::Event::Kind::kReply);
    must(calls().confirm(connection, {}));
    return connection;
  }
  table::Connection* pick_up() {
    table::Connection* const connection = next_request().connection;
    must(calls().accept(connection, offer(), {}));
    expect(table::Event::Kind::kEstablished);
    return connection;
  }

  void move_qp(table::Connection* connection, std::initializer_list<ibv_qp_state> states) const {
    for (const ibv_qp_state state : states) {
      table::QpAttributes step =
          must(calls().qp_attributes(endpoint.device.context(), connection, state));
      step.values.rq_psn = endpoint.qp.address().first_psn;
      endpoint.qp.modify({step.values, step.mask});
    }
  }

  Endpoint endpoint;
  std::uint64_t service_id = kService;  // For serve() and connect().

 private:
  struct Slot {
    Client* client;
    table::Connection* connection;
  };

  Slot* new_slot() {
    const std::lock_guard guard{mutex_};
    return &slots_.emplace_back(Slot{this, nullptr});
  }
  table::Connection* adopt(table::Connection* connection) {
    const std::lock_guard guard{mutex_};
    return *connections_.insert(connection).first;
  }

  template <class What>
  void tell(std::deque<Told<What>>& queue, const What& what, table::Connection* connection) {
    std::string text{reinterpret_cast<const char*>(what.private_data.data()),
                     what.private_data.size()};
    text.erase(text.find_last_not_of('\0') + 1);
    const std::lock_guard guard{mutex_};
    queue.push_back({what, connection, text});
    told_.notify_all();
  }
  template <class Item>
  Item next(std::deque<Item>& queue) {
    std::unique_lock guard{mutex_};
    if (!told_.wait_for(guard, kPatience, [&] { return !queue.empty(); })) {
      throw std::runtime_error{"the connection manager told us nothing"};
    }
    Item item = std::move(queue.front());
    queue.pop_front();
    return item;
  }

  static void on_event(void* user, const table::Event& event) noexcept {
    const Slot& slot = *static_cast<Slot*>(user);
    slot.client->tell(slot.client->events_, event, slot.connection);
  }
  static table::Handler on_request(void* user, table::Connection* connection,
                                   const table::Request& request) noexcept {
    Client& client = *static_cast<Client*>(user);
    Slot* const slot = client.new_slot();
    slot->connection = client.adopt(connection);
    client.tell(client.requests_, request, connection);
    return {on_event, slot};
  }

  std::mutex mutex_;
  std::condition_variable told_;
  std::deque<Slot> slots_;
  std::deque<Told<table::Request>> requests_;
  std::deque<Told<table::Event>> events_;
  std::set<table::Connection*> connections_;
  std::set<table::Service*> services_;
};

}  // namespace anyverbs::test
