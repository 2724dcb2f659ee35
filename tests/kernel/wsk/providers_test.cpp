// Two real providers, each on a host of its own.
#include <random>

#include "../ndk/consumer.h"
#include "packets.h"
#include "standin/checks.h"
#include "wsk/socket_address.h"
#include "wsk/sockets.h"

namespace anyverbs::wsk::test {
namespace {

using ndk_test::Buffer;
using ndk_test::Calls;
using ndk_test::Side;

constexpr std::uint16_t kServicePort = 7471;

class Machine {
 public:
  ~Machine() {
    if (provider_ == nullptr) return;
    provider_->attach(nullptr);
    if (sockets_ != nullptr) sockets_->close();
    provider_->destroy();
  }

  void start(standin::Network& network, const IpAddress& address, bool raw) {
    network.add_host({.addresses = {{address}}, .has_raw_sockets = raw});
    provider_ = ndk::Provider::create({address.bytes[15]});
    ASSERT_NE(provider_, nullptr);
    ASSERT_EQ(Sockets::open(*provider_, kPort, sockets_), STATUS_SUCCESS);
    provider_->attach(sockets_);
    NDK_ADAPTER* adapter = nullptr;
    ASSERT_EQ(provider_->open_adapter(0, &adapter), STATUS_SUCCESS);
    ASSERT_EQ(side.open(adapter), STATUS_SUCCESS);
  }

  Side side;

 private:
  ndk::Provider* provider_ = nullptr;
  Sockets* sockets_ = nullptr;
};

class TwoProviders : public standin::KernelTest {
 protected:
  void connect(const IpAddress& from, const IpAddress& to, bool raw = true) {
    ASSERT_NO_FATAL_FAILURE(near_.start(network_, from, raw));
    ASSERT_NO_FATAL_FAILURE(far_.start(network_, to, raw));
    SOCKADDR_INET source = socket_address(from, 0, 0);
    SOCKADDR_INET service = socket_address(to, kServicePort, 0);
    const ULONG bytes = to.is_v4() ? sizeof service.Ipv4 : sizeof service.Ipv6;
    const auto plain = [](SOCKADDR_INET& address) { return reinterpret_cast<SOCKADDR*>(&address); };

    ASSERT_EQ(server_.adapter->Dispatch->NdkCreateListener(server_.adapter, Calls::with_connector,
                                                           &server_.requests, nullptr, nullptr,
                                                           &server_.listener),
              STATUS_SUCCESS);
    ASSERT_EQ(server_.done.finish(server_.listener->Dispatch->NdkListen(
                  server_.listener, plain(service), bytes, Calls::with_status, &server_.done)),
              STATUS_SUCCESS);
    ASSERT_EQ(client_.adapter->Dispatch->NdkCreateConnector(client_.adapter, nullptr, nullptr,
                                                            &client_.connector),
              STATUS_SUCCESS);
    ASSERT_EQ(client_.connector->Dispatch->NdkConnect(client_.connector, client_.qp, plain(source),
                                                      bytes, plain(service), bytes, 4, 4, nullptr,
                                                      0, Calls::with_status, &client_.done),
              STATUS_PENDING);
    ASSERT_EQ(server_.requests.wait(), STATUS_SUCCESS);
    ASSERT_EQ(server_.start_accept(), STATUS_PENDING);
    ASSERT_EQ(client_.done.wait(), STATUS_SUCCESS);
    ASSERT_EQ(client_.complete_connect(), STATUS_SUCCESS);
    ASSERT_EQ(server_.done.wait(), STATUS_SUCCESS);
  }

  void write_and_read_back() {
    if (HasFatalFailure()) return;
    const NDK_SGE all = client_.sge(0, Buffer::kBytes);
    for (unsigned round = 1; round <= 3; ++round) {
      client_.memory.scramble(round);
      const std::vector<std::uint8_t> written = client_.memory.copy();
      ASSERT_EQ(client_.write(all, server_.memory.address(0), server_.token()), STATUS_SUCCESS);
      client_.memory.scramble(99);
      ASSERT_EQ(client_.read(all, server_.memory.address(0), server_.token()), STATUS_SUCCESS);
      ASSERT_EQ(client_.memory.copy(), written);
    }
  }

  std::atomic<int> seen_ = 0;
  standin::Network network_;
  Machine near_;
  Machine far_;
  Side& client_ = near_.side;
  Side& server_ = far_.side;
};

TEST_F(TwoProviders, SealEveryIpv4PacketAsACardWould) {
  network_.set_tap([this](const standin::Datagram& sent) {
    EXPECT_EQ(sent.payload, sealed(sent, {sent.payload.begin(), sent.payload.end() - 4}));
    return ++seen_ != 0;
  });
  connect(kHere, kThere);
  write_and_read_back();
  EXPECT_GT(seen_, 6 * 64);
}

TEST_F(TwoProviders, MoveDataWithoutRawSockets) {
  connect(kHere, kThere, false);
  write_and_read_back();
}

TEST_F(TwoProviders, MoveDataOverIpv6DespiteLossAndCorruption) {
  connect(kHere6, kThere6);
  network_.set_tap([this, random = std::minstd_rand{1}](standin::Datagram& sent) mutable {
    const auto draw = random() % 100;
    if (draw == 1) sent.payload[sent.payload.size() / 2] ^= std::byte{1};
    if (draw <= 1) ++seen_;
    return draw != 0;
  });
  write_and_read_back();
  EXPECT_GT(seen_, 0);
}

TEST_F(TwoProviders, MoveDataThatIsDeliveredWithinASend) {
  network_.set_sends(standin::Network::Sends::kAtOnce);
  network_.deliver_inline(true);
  connect(kHere, kThere);
  write_and_read_back();
}

// The fixture stops them, and looks for leaks.
TEST_F(TwoProviders, StopInTheMiddleOfATransfer) {
  ASSERT_NO_FATAL_FAILURE(connect(kHere, kThere));
  network_.set_sends(standin::Network::Sends::kHeld);
  const NDK_SGE all = client_.sge(0, Buffer::kBytes);
  for (int count = 0; count < 8; ++count) {
    ASSERT_EQ(client_.qp->Dispatch->NdkWrite(client_.qp, nullptr, &all, 1,
                                             server_.memory.address(0), server_.token(), 0),
              STATUS_SUCCESS);
  }
  EXPECT_FALSE(client_.has_result());
}

}  // namespace
}  // namespace anyverbs::wsk::test
