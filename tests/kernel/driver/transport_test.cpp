// The relay's transport alone, below a provider that only counts its calls.
#include "driver/relay_transport.h"

#include <functional>

#include "fixture.h"

namespace anyverbs::driver {
namespace {

class RelayQueue : public standin::KernelTest, ndk::Provider {
 protected:
  // A fetch that the test owns, so that it can be cancelled at any time.
  class Fetch {
   public:
    Fetch() : irp{IoAllocateIrp(1, FALSE)} {
      irp->AssociatedIrp.SystemBuffer = room_.data();
      const auto note = [](DEVICE_OBJECT*, IRP*, void* self) {
        ++static_cast<Fetch*>(self)->endings;
        return STATUS_MORE_PROCESSING_REQUIRED;
      };
      IoSetCompletionRoutine(irp, note, this, TRUE, TRUE, TRUE);
      IoSetNextIrpStackLocation(irp);
    }
    Fetch(const Fetch&) = delete;
    Fetch& operator=(const Fetch&) = delete;
    ~Fetch() {
      EXPECT_EQ(endings, 1);
      IoFreeIrp(irp);
    }

    Buffer batch() const { return {room_.data(), room_.data() + irp->IoStatus.Information}; }

    IRP* irp;
    std::atomic<int> endings = 0;

   private:
    Buffer room_ = Buffer(relay::kBatchBytes);
  };

  RelayQueue() { EXPECT_TRUE(transport_.open()); }
  ~RelayQueue() override { transport_.close(); }

  // Each packet begins with its number.
  bool send(std::uint32_t bytes) {
    std::byte* const room = transport_.reserve({kHere, kThere}, bytes);
    if (room == nullptr) return false;
    std::memcpy(room, &sent_, sizeof sent_);
    ++sent_;
    transport_.commit();
    return true;
  }

  void expect_in_order(const Fetch& fetch) {
    const Buffer batch = fetch.batch();
    for (const relay::Record& record : records_in(batch)) {
      EXPECT_EQ(wire::load_little<std::uint32_t>(record.packet.data()), fetched_++);
    }
  }

  void drain() {
    while (fetched_ != sent_ && !HasFailure()) {
      Fetch fetch;
      transport_.fetch(fetch.irp);
      ASSERT_EQ(fetch.endings, 1);
      expect_in_order(fetch);
    }
  }

  RelayTransport transport_{*this};
  std::uint32_t sent_ = 0;
  std::uint32_t fetched_ = 0;
  std::function<void()> with_room_ = [] { ADD_FAILURE() << "no room was owed"; };

 private:
  void on_room() override { with_room_(); }
  void destroy() override {}
  NTSTATUS open_adapter(std::uint32_t, NDK_ADAPTER**) override { return STATUS_NOT_SUPPORTED; }
  void close_adapter(NDK_ADAPTER*) override {}
  void attach(ndk::Transport*) override {}
  void set_addresses(std::span<const ndk::LocalAddress>) override {}
  void receive(const wire::Route&, wire::Bytes, bool) override {}
};

TEST_F(RelayQueue, IsBoundedKeepsOrderAndSaysWhenItHasRoom) {
  int rooms = 0;
  with_room_ = [&] { ++rooms; };
  for (int round = 1; round <= 5; ++round) {
    while (send(4096)) ASSERT_LE((sent_ - fetched_) * 4096, Outbox::kBatches * relay::kBatchBytes);
    EXPECT_GT((sent_ - fetched_) * 4096, (Outbox::kBatches - 1) * relay::kBatchBytes);
    drain();
    EXPECT_EQ(rooms, round);
  }
}

TEST_F(RelayQueue, RefillingFromOnRoomDoesNotRecurse) {
  int depth = 0;
  with_room_ = [&] {
    EXPECT_EQ(++depth, 1);
    while (send(4096)) {
    }
    transport_.flush();
    --depth;
  };
  std::array<Fetch, 8> fetches;
  for (Fetch& fetch : fetches) transport_.fetch(fetch.irp);
  while (send(4096)) {
  }
  transport_.flush();
  for (const Fetch& fetch : fetches) expect_in_order(fetch);
  EXPECT_GT(fetched_, 8 * 30U);
}

TEST_F(RelayQueue, RoomThatIsBeingFilledIsNotFetched) {
  ASSERT_TRUE(send(12));
  std::byte* const room = transport_.reserve({kHere, kThere}, 12);
  drain();
  wire::store_little(room, sent_++);
  transport_.commit();
  drain();
}

TEST_F(RelayQueue, ANoticePassesAFullQueue) {
  while (send(4096)) {
  }
  transport_.on_listener(kHere, 7000, true);
  Fetch fetch;
  transport_.fetch(fetch.irp);
  EXPECT_EQ(records_in(fetch.batch()).at(0).listener.port, 7000);
}

TEST_F(RelayQueue, ARelayThatMissesANoticeIsEnded) {
  for (std::size_t count = 0; count <= relay::kBatchBytes / relay::kListenerRecordBytes; ++count) {
    transport_.on_listener(kHere, 7000, count % 2 == 0);
  }
  Fetch fetch;
  transport_.fetch(fetch.irp);
  EXPECT_EQ(fetch.irp->IoStatus.Status, STATUS_INSUFFICIENT_RESOURCES);
}

TEST_F(RelayQueue, AFetchThatWasCancelledOnItsWayEnds) {
  Fetch fetch;
  IoCancelIrp(fetch.irp);
  EXPECT_EQ(transport_.fetch(fetch.irp), STATUS_CANCELLED);
}

TEST_F(RelayQueue, CancellingWhilePacketsLeaveEndsEachFetchOnceAndLosesNothing) {
  for (int round = 0; round < 200; ++round) {
    Fetch fetch;
    transport_.fetch(fetch.irp);
    std::thread canceller{[&] { IoCancelIrp(fetch.irp); }};
    if (round % 2 == 0) std::this_thread::yield();
    EXPECT_TRUE(send(12));
    transport_.flush();
    canceller.join();
    expect_in_order(fetch);
    drain();
  }
}

}  // namespace
}  // namespace anyverbs::driver
