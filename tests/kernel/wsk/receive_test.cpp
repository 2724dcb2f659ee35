#include "fixture.h"

namespace anyverbs::wsk::test {
namespace {

// Enough of them to meet every shape of MDL chain that the stand-in makes.
TEST_F(Wsk, ReceivesFromACardWhateverItsIdsAndBuffers) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  constexpr std::size_t kPackets = 120;
  const auto packet = [](std::size_t number) {
    return numbered_packet(number == 7 ? 4140 : 12 + 4 * number, number);
  };
  for (const wire::Route& route : {wire::Route{kThere, kHere}, wire::Route{kThere6, kHere6},
                                   wire::Route{kThereOnLink, kHereOnLink, kInterface}}) {
    std::vector<standin::Datagram> datagrams(kPackets);
    for (std::size_t number = 0; number < kPackets; ++number) {
      datagrams[number] = from_card(route.source, route.destination, packet(number), number * 541);
    }
    const std::vector<FakeProvider::Arrival> arrivals = arrivals_of(datagrams);
    ASSERT_EQ(arrivals.size(), kPackets);
    for (std::size_t number = 0; number < kPackets; ++number) {
      EXPECT_EQ(arrivals[number].route, route);
      EXPECT_EQ(arrivals[number].packet, packet(number));
      EXPECT_EQ(arrivals[number].more, number + 1 < kPackets);
    }
  }
  EXPECT_EQ(logged("anyverbs"), 0U);
}

TEST_F(Wsk, DropsCorruptDatagrams) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  for (const auto& [source, destination] : {std::pair{kThere, kHere}, std::pair{kThere6, kHere6}}) {
    const standin::Datagram good = from_card(source, destination, numbered_packet(64, 1));
    std::vector<standin::Datagram> datagrams{good};
    for (std::size_t at = 0; at < good.payload.size(); ++at) {
      // Routers may change the fifth byte.
      if (at != 4) datagrams.emplace_back(good).payload[at] ^= std::byte{0x10};
    }
    ++datagrams.emplace_back(good).source_port;
    ++datagrams.emplace_back(good).source.bytes[15];
    const std::vector<FakeProvider::Arrival> arrivals = arrivals_of(datagrams);
    ASSERT_EQ(arrivals.size(), 1U);
    EXPECT_FALSE(arrivals[0].more) << "nothing good followed it";
  }
  EXPECT_EQ(logged("ICRC is wrong"), 1U);
}

TEST_F(Wsk, DropsDatagramsOfImpossibleSizes) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  std::vector<standin::Datagram> datagrams;
  for (const std::size_t bytes : {0, 8, 11, 13, 4144, 60'000}) {
    datagrams.push_back(from_card(kThere, kHere, numbered_packet(bytes, 0)));
  }
  datagrams.emplace_back(datagrams[0]).payload.clear();
  EXPECT_TRUE(arrivals_of(datagrams).empty());
  EXPECT_EQ(logged("whose size"), 1U);
}

TEST_F(Wsk, DropsOnlyTheDatagramThatCannotBeMapped) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  const std::vector datagrams(3, from_card(kThere, kHere, numbered_packet(64, 1)));
  // More often than there are rooms to put datagrams together in.
  for (std::size_t round = 0; round < 120; ++round) {
    standin::fail_allocation(1 + round % 3);
    ASSERT_EQ(arrivals_of(datagrams).size(), 2U);
  }
  EXPECT_EQ(logged("could not be mapped"), 1U);
}

TEST_F(Wsk, NoticesASocketThatHasStoppedWorking) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  EXPECT_FALSE(provider_.sockets->has_failed());
  network_.break_sockets();
  EXPECT_TRUE(provider_.sockets->has_failed());
}

}  // namespace
}  // namespace anyverbs::wsk::test
