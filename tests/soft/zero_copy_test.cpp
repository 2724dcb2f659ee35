// With ANYVERBS_ZERO_COPY=on.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <thread>

#include "common.h"

namespace anyverbs::test {
namespace {

bool is_moved(const void* address) {
  std::ifstream map{"/proc/self/maps"};
  for (std::string line; std::getline(map, line);) {
    char* rest = nullptr;
    const std::uintptr_t start = std::strtoull(line.c_str(), &rest, 16);
    const std::uintptr_t end = std::strtoull(rest + 1, nullptr, 16);
    const auto place = reinterpret_cast<std::uintptr_t>(address);
    if (start <= place && place < end) return line.find("memfd:anyverbs") != std::string::npos;
  }
  return false;
}

class ZeroCopy : public testing::Test {
 protected:
  ZeroCopy() { fill(memory, 1); }
  std::uint8_t* page(std::size_t index) const { return &memory[index * page_bytes()]; }

  const Pair pair;
  const Endpoint& requester = pair.requester;
  ibv_pd* const pd = pair.responder.device.pd();
  const Pages pages{4 * page_bytes()};
  const Bytes memory = pages.bytes();
};

TEST_F(ZeroCopy, PagesMoveThereAndBackWithTheirContents) {
  Region region{pd, memory};
  EXPECT_TRUE(is_moved(page(0)));
  EXPECT_TRUE(same_bytes(memory, pattern(memory.size(), 1)));

  ASSERT_TRUE(comes_to_use(kMapped, requester, read_of(requester, 8, region.remote())));
  fill(requester.buffer.bytes(0, memory.size()), 2);
  ASSERT_THAT(requester.run(write_of(requester, memory.size(), region.remote())), Succeeded(0));
  EXPECT_EQ(counters_of(requester.qp).mapped_operations, 2U);

  region.deregister();
  EXPECT_FALSE(is_moved(page(0)));
  EXPECT_TRUE(same_bytes(memory, pattern(memory.size(), 2)));
}

TEST_F(ZeroCopy, PagesThatHoldOtherDataStayPrivateAndStillWork) {
  std::ranges::fill(memory, kBlank);
  const Region region{pd, memory.subspan(1, memory.size() - 2)};
  EXPECT_THAT(
      (std::array{is_moved(page(0)), is_moved(page(1)), is_moved(page(2)), is_moved(page(3))}),
      ElementsAre(false, true, true, false));

  const auto second_page = static_cast<std::ptrdiff_t>(page_bytes() - 1);
  ASSERT_TRUE(comes_to_use(kMapped, requester, read_of(requester, 8, region.remote(second_page))));
  fill(requester.buffer.bytes(0, region.size()), 2);
  ASSERT_THAT(requester.run(write_of(requester, region.size(), region.remote())), Succeeded(0));
  EXPECT_TRUE(holds_only(memory, 1, pattern(region.size(), 2)));
}

TEST_F(ZeroCopy, ARegionThatPeersCannotUseDoesNotMove) {
  const Region region{pd, memory, IBV_ACCESS_LOCAL_WRITE};
  EXPECT_FALSE(is_moved(page(0)));
}

TEST_F(ZeroCopy, StacksDoNotMove) {
  const auto register_own_stack = [&] {
    std::array<std::uint8_t, 256 * kKiB> local{};
    const Region own{pd, local};
    EXPECT_FALSE(is_moved(&local[128 * kKiB]));
    std::thread{[&] {
      const Region foreign{pd, local};
      EXPECT_FALSE(is_moved(&local[128 * kKiB]));
    }}.join();
  };
  register_own_stack();
  std::thread{register_own_stack}.join();
}

TEST_F(ZeroCopy, FileBackedAndSharedPagesDoNotMove) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file{std::tmpfile(), std::fclose};
  ASSERT_EQ(ftruncate(fileno(file.get()), static_cast<off_t>(memory.size())), 0);
  for (const int kind : {MAP_PRIVATE, MAP_SHARED, MAP_SHARED | MAP_ANONYMOUS}) {
    ASSERT_NE(mmap(page(0), memory.size(), PROT_READ | PROT_WRITE, kind | MAP_FIXED,
                   fileno(file.get()), 0),
              MAP_FAILED);
    const Region region{pd, memory};
    EXPECT_FALSE(is_moved(page(0)));
    fill(requester.buffer.bytes(0, 100), 2);
    ASSERT_THAT(requester.run(write_of(requester, 100, region.remote())), Succeeded(0));
    EXPECT_TRUE(same_bytes(memory.first(100), pattern(100, 2)));
  }
}

TEST_F(ZeroCopy, AForkedChildGetsAPrivateCopy) {
  const Region region{pd, memory};
  const Child child{[&](const Line& parent) {
    parent.meet();
    EXPECT_FALSE(is_moved(page(0)));
    EXPECT_TRUE(same_bytes(memory, pattern(memory.size(), 1)));
    fill(memory, 3);
    parent.meet();
  }};
  fill(memory, 2);
  child.meet();
  child.meet();
  EXPECT_TRUE(is_moved(page(0)));
  EXPECT_TRUE(same_bytes(memory, pattern(memory.size(), 2)));
}

TEST_F(ZeroCopy, PagesStayMovedUntilTheirLastRegionGoes) {
  Region outer{pd, memory};
  Region inner{pd, memory.subspan(page_bytes(), page_bytes())};
  outer.deregister();
  fill(requester.buffer.bytes(0, 100), 2);
  ASSERT_TRUE(comes_to_use(kMapped, requester, write_of(requester, 100, inner.remote())));
  EXPECT_TRUE(same_bytes(inner.bytes(0, 100), pattern(100, 2)));
  inner.deregister();
  EXPECT_FALSE(is_moved(page(1)));
}

TEST_F(ZeroCopy, AMappingThatTheProgramReplacedIsLeftAlone) {
  Region stale{pd, memory};
  ASSERT_NE(mmap(page(1), page_bytes(), PROT_READ | PROT_WRITE,
                 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            MAP_FAILED);
  const Region fresh{pd, memory.subspan(page_bytes(), page_bytes())};
  fill(requester.buffer.bytes(0, 100), 2);
  ASSERT_TRUE(comes_to_use(kMapped, requester, write_of(requester, 100, fresh.remote())));

  stale.deregister();
  EXPECT_TRUE(same_bytes(fresh.bytes(0, 100), pattern(100, 2)));
  EXPECT_TRUE(is_moved(page(1)));
  EXPECT_FALSE(is_moved(page(2)));
  EXPECT_EQ(*page(2), pattern(memory.size(), 1)[2 * page_bytes()]);
}

TEST_F(ZeroCopy, UnmappedPagesAreNotBroughtBack) {
  Region region{pd, memory};
  ASSERT_EQ(munmap(page(3), page_bytes()), 0);
  region.deregister();
  EXPECT_NE(msync(page(3), page_bytes(), MS_ASYNC), 0);
}

}  // namespace
}  // namespace anyverbs::test
