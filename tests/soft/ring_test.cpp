// The local link's ring, and what a process makes of a peer that misuses it.
#include "soft/local/ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <random>

#include "common.h"
#include "os/shared_memory.h"
#include "soft/local/block.h"
#include "soft/local/control.h"
#include "soft/local/directory.h"

namespace anyverbs::test {
namespace {

using soft::local::Message;
using soft::local::Ring;
using soft::local::RingReader;
using soft::local::RingWriter;

TEST(Ring, CarriesRecordsOfAnySizeInOrderForManyLaps) {
  const auto ring = std::make_unique<Ring>();
  RingWriter writer{*ring};
  RingReader reader{*ring};
  std::mt19937 random{1};
  std::deque<std::vector<std::uint8_t>> expected;
  int times_full = 0;

  for (std::uint64_t step = 0; step < 20'000; ++step) {
    const auto size = static_cast<std::uint32_t>(4 * (random() % (step % 3 == 0 ? 2060 : 20)));
    if (std::byte* const room = writer.reserve(size, size % 8 == 0, false)) {
      std::ranges::copy(std::as_bytes(std::span{expected.emplace_back(pattern(size, step))}), room);
      writer.commit();
      if (random() % 4 == 0) writer.publish();
      continue;
    }
    ++times_full;
    writer.publish();
    while (reader.has_frame()) {
      ASSERT_TRUE(reader.read_frame([&](wire::Bytes record, bool routed) {
        EXPECT_TRUE(std::ranges::equal(record, std::as_bytes(std::span{expected.front()})));
        EXPECT_EQ(routed, record.size() % 8 == 0);
        expected.pop_front();
      }));
    }
    ASSERT_TRUE(expected.empty());
    reader.return_room();
  }
  EXPECT_GT(times_full, 50);
}

TEST(Ring, OldPayloadIsNeverTakenForAFrame) {
  const auto ring = std::make_unique<Ring>();
  ring->frame_word(1) = std::uint64_t{64} << 32 | Ring::stamp(1);
  RingWriter writer{*ring};
  RingReader reader{*ring};
  writer.reserve(8, false, false);
  writer.commit();
  writer.publish();

  ASSERT_TRUE(reader.has_frame());
  EXPECT_TRUE(reader.read_frame([](wire::Bytes, bool) {}));
  EXPECT_FALSE(reader.has_frame());
}

class RingMisused : public testing::Test {
 protected:
  void say_hello(std::uint32_t version, const os::Handle* offered) const {
    ASSERT_TRUE(soft::local::send(socket, {Message::Kind::kHello, version}, offered));
  }
  bool hung_up() const {
    return eventually([&] { return socket.peer_has_closed(); });
  }
  void TearDown() override {
    EXPECT_TRUE(is_blank(pair.responder.buffer.bytes()));
    const Request write = write_of(pair.requester, 8, pair.responder.buffer.remote());
    EXPECT_THAT(pair.requester.run(write), Succeeded(0));
  }

  const Pair pair;
  const os::LocalSocket socket = std::move(*os::LocalSocket::connect(
      soft::local::block_name(soft::local::block_of(pair.responder.qp.number()))));
  const os::Handle memory = std::move(*os::create_shared_memory(sizeof(Ring)));
};

TEST_F(RingMisused, AnotherLayoutIsRefusedAndExplained) {
  testing::internal::CaptureStderr();
  say_hello(soft::local::kLayoutVersion + 1, &memory);
  EXPECT_TRUE(hung_up());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("one release of AnyVerbs"));
}

TEST_F(RingMisused, NoMemory) {
  say_hello(soft::local::kLayoutVersion, nullptr);
  EXPECT_TRUE(hung_up());
}

TEST_F(RingMisused, TooLittleMemory) {
  const os::Handle small = std::move(*os::create_shared_memory(4096));
  say_hello(soft::local::kLayoutVersion, &small);
  EXPECT_TRUE(hung_up());
}

TEST_F(RingMisused, MemoryThatCouldShrink) {
  const os::Handle unsealed{memfd_create("unsealed", 0)};
  ASSERT_EQ(ftruncate(static_cast<int>(unsealed.native()), sizeof(Ring)), 0);
  say_hello(soft::local::kLayoutVersion, &unsealed);
  EXPECT_TRUE(hung_up());
}

TEST_F(RingMisused, NonsenseInEveryLineIsCountedAndSkipped) {
  const os::Mapping mapping = std::move(*os::Mapping::of(memory, os::Mapping::Mode::kReadWrite));
  Ring& ring = *reinterpret_cast<Ring*>(mapping.data());
  std::mt19937 random{2};
  for (std::byte& byte : ring.lines) byte = static_cast<std::byte>(random());
  for (std::uint32_t line = 0; line < Ring::kLines; ++line) {
    const auto bytes = static_cast<std::uint32_t>(random() % 3 == 0 ? random() : random() % 64 * 4);
    ring.frame_word(line) = std::uint64_t{bytes} << 32 | Ring::stamp(line);
    if (random() % 2 == 0) continue;
    const std::uint32_t record = (bytes - 12) | (random() % 2 == 0 ? Ring::kRouted : 0);
    std::memcpy(ring.line(line) + Ring::kFrameWordBytes, &record, sizeof record);
  }
  say_hello(soft::local::kLayoutVersion, &memory);

  EXPECT_TRUE(eventually([&] { return ring.consumed >= Ring::kLines; }));
  EXPECT_GT(counters_of(pair.responder.device).malformed, 1000U);
}

TEST(Ring, APeersDirectoryCannotPointOutsideItsSegment) {
  std::array<std::byte, 100> mapping{};
  const auto within = [&](std::uint64_t offset, std::uint64_t length) {
    const std::span part = soft::local::MappedPart{length, offset}.within(mapping);
    return std::pair{part.empty() ? -1 : part.data() - mapping.data(), part.size()};
  };
  EXPECT_THAT(within(10, 20), testing::Pair(10, 20));
  EXPECT_THAT(within(10, ~0ULL), testing::Pair(10, 90));
  EXPECT_THAT(within(100, 1), testing::Pair(-1, 0));
  EXPECT_THAT(within(-4096ULL, 8192), testing::Pair(-1, 0));
}

}  // namespace
}  // namespace anyverbs::test
