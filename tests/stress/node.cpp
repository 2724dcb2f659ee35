// stress-node NUMBER ADDRESS PORT [PEER-ADDRESS PEER-PORT]...
//
// Accepts every connection, and keeps two to each peer: one that lasts, and one that is made anew
// every few rounds. It fails at corrupt data or a hang, and SIGTERM ends it. It prints
//
//   broke N    when a connection that had worked fails, with the number of the node at its far end;
//   working    after SIGUSR1, once its lasting connections have all done more rounds;
//   connected  after SIGUSR2, once it has also made and used a new one to each peer.
#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <list>
#include <map>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "connection.h"

namespace anyverbs::stress {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToConnect =
    400ms;  // A request to a process that was then killed gets no answer.
constexpr auto kHang = 30s;
constexpr auto kBetweenRounds = 2ms;  // Several nodes share few processors with the other tests.
constexpr std::uint64_t kForEver = ~std::uint64_t{0};
constexpr std::uint64_t kMostRounds = 20;
constexpr std::uint8_t kAckTimeout = 17;  // Half a second.
constexpr int kQueueDepth = 1 << 16;

volatile std::sig_atomic_t last_signal = 0;

void must(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error{errno, std::generic_category(), what};
}

sockaddr_storage address_of(const char* host, const char* port) {
  const rdma_addrinfo hints{.ai_flags = RAI_NUMERICHOST | RAI_NOROUTE};
  rdma_addrinfo* found = nullptr;
  must(rdma_getaddrinfo(host, port, &hints, &found) == 0, host);
  sockaddr_storage address{};
  std::memcpy(&address, found->ai_dst_addr, found->ai_dst_len);
  rdma_freeaddrinfo(found);
  return address;
}

// A place for one of our own connections.
struct Slot {
  sockaddr_storage peer;
  bool lasting;
  Connection* connection = nullptr;
  bool is_new = false;  // These two count from the last signal.
  int rounds = 0;
};

struct Device {
  ibv_pd* pd;
  ibv_comp_channel* channel;
  ibv_cq* cq;
};

class Node {
 public:
  explicit Node(std::span<char*> words)
      : number_{static_cast<std::uint32_t>(std::stoul(words[0]))}, random_{number_} {
    must(events_ != nullptr && fcntl(events_->fd, F_SETFL, O_NONBLOCK) == 0, "making a channel");
    sockaddr_storage own = address_of(words[1], words[2]);
    rdma_cm_id* const listener = new_id();
    must(rdma_bind_addr(listener, reinterpret_cast<sockaddr*>(&own)) == 0, "binding");
    must(rdma_listen(listener, 128) == 0, "listening");
    for (std::size_t at = 3; at + 1 < words.size(); at += 2) {
      for (const bool lasting : {true, false}) {
        slots_.push_back({address_of(words[at], words[at + 1]), lasting});
      }
    }
  }

  void run() {
    for (auto next_round = Clock::now(); last_signal != SIGTERM;) {
      take_events();
      const bool busy = take_completions();
      if (const auto now = Clock::now(); now >= next_round) {
        tend(now);
        next_round = now + kBetweenRounds;
      } else if (!busy) {
        sleep();
      }
    }
  }

 private:
  rdma_cm_id* new_id() {
    rdma_cm_id* id = nullptr;
    must(rdma_create_id(events_, &id, nullptr, RDMA_PS_TCP) == 0, "making an id");
    return id;
  }

  void tend(Clock::time_point now) {
    for (Slot& slot : slots_) {
      if (slot.connection == nullptr) call(slot);
    }
    for (auto each = connections_.begin(); each != connections_.end();) {
      Connection& connection = *each++;
      const auto silence = now - connection.heard_at();
      if (silence > kHang) throw std::runtime_error{"a connection hangs"};
      if (connection.finished() || (!connection.established() && silence > kTimeToConnect)) {
        drop(connection);
      } else {
        connection.tend(now);
      }
    }
    answer_signals();
  }

  void answer_signals() {
    if (last_signal == SIGUSR1 || last_signal == SIGUSR2) {
      question_ = last_signal;
      last_signal = 0;
      for (Slot& slot : slots_) slot = {slot.peer, slot.lasting, slot.connection};
    }
    const auto is_proven = [&](const Slot& slot) {
      return slot.lasting ? slot.rounds > 3 : question_ == SIGUSR1 || slot.rounds != 0;
    };
    if (question_ == 0 || !std::ranges::all_of(slots_, is_proven)) return;
    std::puts(std::exchange(question_, 0) == SIGUSR1 ? "working" : "connected");
  }

  void call(Slot& slot) {
    const std::uint64_t rounds = slot.lasting ? kForEver : 1 + random_() % kMostRounds;
    slot.connection = &connections_.emplace_back(new_id(), random_(), rounds);
    slot.is_new = true;
    auto* const peer = reinterpret_cast<sockaddr*>(&slot.peer);
    if (rdma_resolve_addr(slot.connection->id(), nullptr, peer, 1000) != 0) drop(*slot.connection);
  }

  Slot* slot_of(const Connection& connection) {
    const auto slot = std::ranges::find(slots_, &connection, &Slot::connection);
    return slot != slots_.end() ? &*slot : nullptr;
  }

  void drop(Connection& connection) {
    if (connection.rounds_done() != 0 && !connection.parting() && connection.established()) {
      std::printf("broke %u\n", connection.peer_node());
    }
    if (Slot* const slot = slot_of(connection)) slot->connection = nullptr;
    if (connection.id()->qp != nullptr) by_qp_.erase(connection.id()->qp->qp_num);
    connections_.remove_if([&](const Connection& each) { return &each == &connection; });
  }

  const Device& device_of(ibv_context* context) {
    if (const auto known = devices_.find(context); known != devices_.end()) return known->second;
    Device device{ibv_alloc_pd(context), ibv_create_comp_channel(context)};
    must(device.pd != nullptr && device.channel != nullptr, "opening a device");
    device.cq = ibv_create_cq(context, kQueueDepth, nullptr, device.channel, 0);
    must(device.cq != nullptr && fcntl(device.channel->fd, F_SETFL, O_NONBLOCK) == 0,
         "making a CQ");
    return devices_[context] = device;
  }

  // `step` is rdma_connect or rdma_accept.
  bool offer(Connection& connection, int (*step)(rdma_cm_id*, rdma_conn_param*)) {
    rdma_cm_id* const id = connection.id();
    const Device& device = device_of(id->verbs);
    std::uint8_t timeout = kAckTimeout;
    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof timeout);
    if (!connection.prepare(device.pd, device.cq)) return false;
    by_qp_[id->qp->qp_num] = &connection;
    const Greeting greeting = connection.greeting(number_);
    rdma_conn_param terms{.private_data = &greeting,
                          .private_data_len = sizeof greeting,
                          .responder_resources = 4,
                          .initiator_depth = 4,
                          .retry_count = 7,
                          .rnr_retry_count = 7};
    return step(id, &terms) == 0;
  }

  // False if the connection is over.
  bool handle(Connection& connection, rdma_cm_event_type type) {
    switch (type) {
      case RDMA_CM_EVENT_ADDR_RESOLVED: return rdma_resolve_route(connection.id(), 1000) == 0;
      case RDMA_CM_EVENT_ROUTE_RESOLVED: return offer(connection, rdma_connect);
      case RDMA_CM_EVENT_CONNECT_REQUEST: return offer(connection, rdma_accept);
      case RDMA_CM_EVENT_ESTABLISHED: connection.on_established(); return true;
      default: return false;
    }
  }

  // Only a few, so that a flood of requests leaves time for the traffic.
  void take_events() {
    rdma_cm_event* event = nullptr;
    for (int taken = 0; taken < 8 && rdma_get_cm_event(events_, &event) == 0; ++taken) {
      const rdma_cm_event_type type = event->event;
      const bool is_request = type == RDMA_CM_EVENT_CONNECT_REQUEST;
      Connection& connection = is_request ? connections_.emplace_back(event->id, random_(), 0)
                                          : *static_cast<Connection*>(event->id->context);
      if (is_request || (type == RDMA_CM_EVENT_ESTABLISHED && connection.active())) {
        Greeting peer{};
        std::memcpy(&peer, event->param.conn.private_data, sizeof peer);
        connection.meet(peer);
      }
      rdma_ack_cm_event(event);
      if (!handle(connection, type)) drop(connection);
    }
  }

  bool take_completions() {
    bool any = false;
    for (const auto& [context, device] : devices_) {
      for (ibv_wc done{}; ibv_poll_cq(device.cq, 1, &done) == 1; any = true) take(done);
    }
    return any;
  }

  void take(const ibv_wc& done) {
    const auto known = by_qp_.find(done.qp_num);
    if (known == by_qp_.end()) return;
    Connection& connection = *known->second;
    const std::uint64_t before = connection.rounds_done();
    if (!connection.on_completion(done)) return drop(connection);
    Slot* const slot = slot_of(connection);
    if (slot != nullptr && (slot->lasting || slot->is_new)) {
      slot->rounds += static_cast<int>(connection.rounds_done() - before);
    }
  }

  // Programs wait in both ways, and the device serves them differently.
  void sleep() {
    const bool arms = number_ % 2 == 0;
    std::vector<pollfd> channels{{events_->fd, POLLIN}};
    for (const auto& [context, device] : devices_) {
      if (arms) ibv_req_notify_cq(device.cq, 0);
      channels.push_back({device.channel->fd, POLLIN});
    }
    if (!take_completions()) poll(channels.data(), channels.size(), 1);
    for (const auto& [context, device] : devices_) {
      ibv_cq* cq = nullptr;
      void* unused = nullptr;
      if (arms && ibv_get_cq_event(device.channel, &cq, &unused) == 0) ibv_ack_cq_events(cq, 1);
    }
  }

  const std::uint32_t number_;
  std::mt19937_64 random_;
  rdma_event_channel* const events_ = rdma_create_event_channel();
  std::map<ibv_context*, Device> devices_;
  std::vector<Slot> slots_;
  std::list<Connection> connections_;
  std::map<std::uint32_t, Connection*> by_qp_;
  int question_ = 0;
};

}  // namespace
}  // namespace anyverbs::stress

int main(int argc, char** argv) try {
  using namespace anyverbs::stress;
  if (argc < 4)
    throw std::runtime_error{"usage: stress-node NUMBER ADDRESS PORT [ADDRESS PORT]..."};
  for (const int number : {SIGUSR1, SIGUSR2, SIGTERM}) {
    std::signal(number, [](int which) { last_signal = which; });
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Node node{{argv + 1, argv + argc}};
  std::puts("listening");
  node.run();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "stress-node: %s\n", error.what());
  return 1;
}
