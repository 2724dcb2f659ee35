// Peers that speak the protocols by hand, and badly.
#include <anyverbs/soft.h>
#include <rdma/rdma_verbs.h>

#include <random>

#include "fixture.h"

namespace anyverbs::test {
namespace {

using Octets = std::vector<std::uint8_t>;

class Handmade {
 public:
  explicit Handmade(rdma_port_space space, bool is_sdp = false) {
    must(rdma_create_id(nullptr, &id, nullptr, space));
    std::uint64_t services = 0x10000;
    if (is_sdp)
      must(rdma_set_option(id, ANYVERBS_OPTION, ANYVERBS_OPTION_RAW_SERVICE, &services,
                           sizeof services));
  }
  Handmade(const Handmade&) = delete;
  ~Handmade() { rdma_destroy_ep(id); }

  void prepare(Address peer) const {
    must(rdma_resolve_addr(id, nullptr, peer.any(), 2000));
    must(rdma_resolve_route(id, 2000));
    ibv_qp_init_attr wanted{.cap = {1, 64, 1, 1, 256}, .qp_type = id->qp_type, .sq_sig_all = 1};
    must(rdma_create_qp(id, nullptr, &wanted));
  }
  int connect(const Address& peer, const Octets& greeting) const {
    prepare(peer);
    rdma_conn_param parameters{greeting.data(), static_cast<std::uint8_t>(greeting.size())};
    parameters.retry_count = parameters.rnr_retry_count = 7;
    return error_of(rdma_connect(id, &parameters));
  }
  void send(Octets message, ibv_send_wr request = {.opcode = IBV_WR_SEND}) const {
    ibv_sge segment{reinterpret_cast<std::uintptr_t>(message.data()),
                    static_cast<std::uint32_t>(message.size())};
    request.sg_list = &segment;
    request.num_sge = message.empty() ? 0 : 1;
    request.send_flags = IBV_SEND_INLINE;
    ibv_send_wr* refused = nullptr;
    ibv_wc completion{};
    ASSERT_EQ(ibv_post_send(id->qp, &request, &refused), 0);
    ASSERT_TRUE(eventually([&] { return ibv_poll_cq(id->send_cq, 1, &completion) == 1; }));
  }

  rdma_cm_id* id = nullptr;
};

// With a table of two slots. The peer posts no receive, so no offer ever gets as far as that.
Octets rsockets_greeting() {
  Octets greeting(40);
  greeting[0] = 1;
  greeting[23] = 2;
  return greeting;
}

Octets sdp_message(std::uint8_t kind, std::uint8_t serial, const Octets& payload) {
  Octets message{kind, 0, 0, 16,     0, 0, 0, static_cast<std::uint8_t>(16 + payload.size()),
                 0,    0, 0, serial, 0, 0, 0, 0};
  message.insert(message.end(), payload.begin(), payload.end());
  return message;
}

Octets sdp_hello() {
  return sdp_message(0, 0, {0x22, 0x40, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0x12, 0x34});
}

TEST(BadPeer, WithAWrongGreetingIsRefusedAndTheListenerGoesOn) {
  for (const int protocol : {ANYVERBS_STREAM_RSOCKETS, ANYVERBS_STREAM_SDP}) {
    const Rsocket door = Rsocket::listener(protocol, 0);
    for (const Octets& greeting : {Octets{}, Octets(56, 0xFF), Octets{1}}) {
      EXPECT_EQ(
          Handmade(RDMA_PS_TCP, protocol == ANYVERBS_STREAM_SDP).connect(door.address(), greeting),
          ECONNREFUSED);
    }
    Connected{door, Rsocket::stream(protocol)}.client.send("x");
  }
}

TEST(BadPeer, ThatBreaksTheRsocketsProtocolIsReset) {
  const Rsocket door = Rsocket::listener();
  const std::vector<Octets> messages{{0xFF, 0xFF, 0xFF, 0x1F},  // More bytes than were offered.
                                     {0xFF, 0xFF, 0, 0xC0},     // A mapping past the table.
                                     {0, 0, 0, 0x20},           // No such operation.
                                     {0}};
  for (const Octets& message : messages) {
    const Handmade peer{RDMA_PS_TCP};
    ASSERT_EQ(peer.connect(door.address(), rsockets_greeting()), 0);
    const Rsocket victim = door.accept();
    peer.send({2, 0, 0, 0});
    peer.send(message);
    EXPECT_EQ(victim.receive(3).size(), 2U);
    EXPECT_EQ(victim.receive_error(), ECONNRESET);
  }
}

TEST(BadPeer, ThatBreaksSdpIsReset) {
  const Rsocket door = Rsocket::listener(ANYVERBS_STREAM_SDP);
  Octets too_long = sdp_message(0xFF, 2, {1});
  too_long[6] = 1;
  for (const Octets& message : {too_long, sdp_message(0xFF, 3, {1}), sdp_message(0x77, 2, {}),
                                sdp_message(0xFE, 2, {1}), Octets{0xFF}}) {
    const Handmade peer{RDMA_PS_TCP, true};
    ASSERT_EQ(peer.connect(door.address(), sdp_hello()), 0);
    const Rsocket victim = door.accept();
    EXPECT_EQ(victim.address(rgetpeername).port(), 0x1234);
    peer.send(sdp_message(0xFF, 1, {'o', 'k'}));
    peer.send(message);
    EXPECT_EQ(victim.receive(3), "ok");
    EXPECT_EQ(victim.receive_error(), ECONNRESET);
  }
}

TEST(BadPeer, CannotUpsetADatagramSocket) {
  const Rsocket victim{rsocket(AF_INET, SOCK_DGRAM, 0)};
  must(victim.bind(Address{}));
  Address address = victim.address();
  // An introduction, which is answered with the number of the queue pair.
  const int kernel = static_cast<int>(must(static_cast<long>(socket(AF_INET, SOCK_DGRAM, 0))));
  std::array<char, 16> hello{0x55, 0x55, 0x55, 0x55, 4, 6, 16, 0, 0, 0, 0, 9, 127, 0, 0, 1};
  must(sendto(kernel, hello.data(), hello.size(), 0, address.any(), sizeof address));
  must(recv(kernel, hello.data(), hello.size(), 0));
  std::uint32_t qp_number = 0;
  std::memcpy(&qp_number, &hello[8], sizeof qp_number);

  const Handmade peer{RDMA_PS_UDP};
  peer.prepare(address);
  ibv_ah_attr route{.grh = {.dgid = peer.id->route.path_rec->dgid, .hop_limit = 1},
                    .is_global = 1,
                    .port_num = 1};
  const std::unique_ptr<ibv_ah, decltype(&ibv_destroy_ah)> handle{
      ibv_create_ah(peer.id->pd, &route), ibv_destroy_ah};
  const ibv_send_wr request{.opcode = IBV_WR_SEND,
                            .wr = {.ud = {handle.get(), ntohl(qp_number), RDMA_UDP_QKEY}}};
  std::mt19937 random{1};
  for (int round = 0; round < 500; ++round) {
    Octets junk(random() % 64);
    for (std::uint8_t& byte : junk) byte = random() % 2 == 0 ? 0 : random() % 32;
    if (!junk.empty()) junk[0] = std::array{4, 6, 0xA4, 0xA6}[random() % 4];
    peer.send(junk, request);
  }
  peer.send({4, 8, 0, 7, 127, 0, 0, 1, 'e', 'n', 'd'}, request);
  victim.set(SOL_SOCKET, SO_RCVTIMEO, timeval{10, 0});
  while (victim.receive(100, 0) != "end") {
  }
}

}  // namespace
}  // namespace anyverbs::test
