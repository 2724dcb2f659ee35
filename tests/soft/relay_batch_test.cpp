// The reader and writer of base/relay_protocol.h.
#include "fake_driver.h"

namespace anyverbs::test {
namespace {

using Batch = std::vector<std::byte>;

constexpr relay::Route kSomeRoute{kLoopback, IpAddress::v4({127, 0, 0, 2}), 3, 4, 5};
constexpr relay::Listener kSomeListener{kLoopback, 7471, 1};

template <class Fixed>
Batch record_of(relay::Kind kind, const Fixed& fixed, std::size_t more = 0) {
  const relay::RecordHeader header{kind, static_cast<std::uint16_t>(sizeof fixed + more)};
  Batch batch(sizeof header + header.body_bytes);
  std::memcpy(batch.data(), &header, sizeof header);
  std::memcpy(&batch[sizeof header], &fixed, sizeof fixed);
  return batch;
}

bool is_whole(const Batch& batch) {
  relay::Reader reader{batch};
  for (relay::Record record; reader.next(record);) {
    if (record.kind != relay::Kind::kPacket) continue;
    EXPECT_GE(record.packet.data(), batch.data());
    EXPECT_LE(record.packet.data() + record.packet.size(), batch.data() + batch.size());
  }
  return reader.at_end();
}

TEST(Batches, WhatIsCommittedIsReadBackAndTheRoomIsNeverPassed) {
  const Batch packet(16, std::byte{9});
  Batch room(relay::packet_record_bytes(packet.size()) + relay::kListenerRecordBytes);
  relay::Writer writer{room};
  EXPECT_NE(writer.reserve(kWithinHost, 12), nullptr);
  EXPECT_TRUE(writer.empty());
  ASSERT_TRUE(writer.add(kSomeRoute, packet));
  EXPECT_TRUE(relay::holds_only_packets(writer.written()));
  EXPECT_FALSE(writer.add(kSomeRoute, packet));
  ASSERT_TRUE(writer.add(kSomeListener));
  EXPECT_FALSE(writer.add(kSomeListener));
  EXPECT_FALSE(relay::holds_only_packets(writer.written()));

  relay::Reader reader{writer.written()};
  relay::Record record;
  ASSERT_TRUE(reader.next(record));
  EXPECT_EQ(record.kind, relay::Kind::kPacket);
  EXPECT_TRUE(record.route == kSomeRoute);
  EXPECT_TRUE(std::ranges::equal(record.packet, packet));
  ASSERT_TRUE(reader.next(record));
  EXPECT_EQ(record.kind, relay::Kind::kListener);
  EXPECT_EQ(record.listener.port, kSomeListener.port);
  EXPECT_FALSE(reader.next(record));
  EXPECT_TRUE(reader.at_end());
}

TEST(Batches, OnlyAPacketsSizesAreWrittenOrRead) {
  Batch room(relay::kBatchBytes);
  for (const std::size_t size : {0U, 8U, 12U, 14U, 4160U, 4164U, 60'000U}) {
    const bool fit = size == 12 || size == 4160;
    EXPECT_EQ(relay::Writer{room}.reserve(kSomeRoute, size) != nullptr, fit) << size;
    EXPECT_EQ(is_whole(record_of(relay::Kind::kPacket, kSomeRoute, size)), fit) << size;
  }
}

TEST(Batches, MalformedRecordsAreRefused) {
  using enum relay::Kind;
  EXPECT_FALSE(is_whole(record_of(relay::Kind{3}, kSomeRoute, 12)));
  EXPECT_FALSE(is_whole(record_of(kPacket, kSomeListener)));
  EXPECT_FALSE(is_whole(record_of(kPacket, relay::Route{kLoopback, {}}, 12)));
  EXPECT_FALSE(is_whole(record_of(kPacket, relay::Route{.reserved = 1}, 12)));
  EXPECT_FALSE(is_whole(record_of(kListener, kSomeListener, 4)));
  EXPECT_FALSE(is_whole(record_of(kListener, relay::Listener{.listens = 2})));
  EXPECT_FALSE(is_whole(record_of(kListener, relay::Listener{.reserved = 1})));
}

TEST(Batches, NoCutOrChangedByteLeadsOutside) {
  const Batch whole = record_of(relay::Kind::kPacket, kSomeRoute, 32);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_EQ(is_whole({whole.begin(), whole.begin() + at}), at == 0);
    for (int value = 0; value < 256; ++value) {
      Batch changed = whole;
      changed[at] = static_cast<std::byte>(value);
      const bool in_header = at < sizeof(relay::RecordHeader) && changed != whole;
      EXPECT_FALSE(is_whole(changed) && in_header) << at << ' ' << value;
    }
  }
}

}  // namespace
}  // namespace anyverbs::test
