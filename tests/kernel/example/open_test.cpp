// The one call that opens an adapter.
#include "world.h"
// After it.
#include <anyverbs/ndk.h>

namespace example_test {
namespace {

class OneCall : public standin::KernelTest {
 protected:
  static constexpr ULONG kPlainInterface = Card::kInterface + 1;

  void TearDown() override { anyverbs_close_ndk(opened_); }

  void load_anyverbs() {
    ASSERT_OK(anyverbs_.load(anyverbs::driver::load, {{L"WinsockKernel", 0}}));
  }
  void expect_ours(ULONG interface_index) {
    ASSERT_OK(anyverbs_open_ndk(interface_index, &opened_));
    EXPECT_EQ(opened_->kind, ANYVERBS_NDK_SOFTWARE);
    Side side;
    EXPECT_OK(side.open(opened_->adapter));
    anyverbs_close_ndk(std::exchange(opened_, nullptr));
  }

  Driver anyverbs_;
  ANYVERBS_NDK* opened_ = nullptr;
};

TEST_F(OneCall, PicksTheCardThoughOursIsThere) {
  World world{Kind::kCard};
  load_anyverbs();
  ASSERT_OK(anyverbs_open_ndk(Card::kInterface, &opened_));
  EXPECT_EQ(opened_->kind, ANYVERBS_NDK_CARD);
  EXPECT_EQ(world.card->adapters, 1);
  anyverbs_close_ndk(std::exchange(opened_, nullptr));
  EXPECT_EQ(world.card->adapters, 0);
}

TEST_F(OneCall, PicksOursOnAnotherInterfaceAndForIndexZero) {
  const World world{Kind::kCard};
  load_anyverbs();
  expect_ours(kPlainInterface);
  expect_ours(0);
}

TEST_F(OneCall, PicksOursWhereWinsockKernelKnowsNoCards) {
  load_anyverbs();
  expect_ours(Card::kInterface);
}

TEST_F(OneCall, FailsWithNeither) {
  const World world{Kind::kCard};
  for (const ULONG interface_index : {ULONG{0}, kPlainInterface}) {
    ANYVERBS_NDK stale{};
    ANYVERBS_NDK* opened = &stale;
    EXPECT_EQ(anyverbs_open_ndk(interface_index, &opened), STATUS_NOT_SUPPORTED);
    EXPECT_EQ(opened, nullptr);
    EXPECT_NE(standin::take_debug_output().find("no card, and no anyverbs.sys"), std::string::npos);
  }
}

TEST_F(OneCall, KeepsOursLoadedWhileTheAdapterIsOpen) {
  DRIVER_OBJECT* ours = nullptr;
  ASSERT_OK(standin::load_driver(anyverbs::driver::load, ours));
  EXPECT_OK(anyverbs_open_ndk(0, &opened_));
  standin::unload_driver(ours);
  ASSERT_EQ(standin::take_violations().size(), 1U);
  anyverbs_close_ndk(std::exchange(opened_, nullptr));
  standin::unload_driver(ours);
}

TEST_F(OneCall, NeverGivesTheWrongKindForLackOfMemory) {
  const World world{Kind::kCard};
  load_anyverbs();
  const std::size_t live = standin::live_count();
  for (const ULONG interface_index : {Card::kInterface, kPlainInterface}) {
    const auto kind =
        interface_index == Card::kInterface ? ANYVERBS_NDK_CARD : ANYVERBS_NDK_SOFTWARE;
    const std::size_t allocations = standin::fail_each_allocation([&] {
      const NTSTATUS status = anyverbs_open_ndk(interface_index, &opened_);
      EXPECT_EQ(NT_SUCCESS(status), !standin::allocation_failed());
      EXPECT_EQ(NT_SUCCESS(status), opened_ != nullptr);
      EXPECT_TRUE(opened_ == nullptr || opened_->kind == kind);
      anyverbs_close_ndk(std::exchange(opened_, nullptr));
      // The provider's thread frees the adapter just after it has let the close return.
      ndk_test::eventually([&] { return standin::live_count() == live; });
    });
    EXPECT_GE(allocations, 4U);
  }
}

}  // namespace
}  // namespace example_test
