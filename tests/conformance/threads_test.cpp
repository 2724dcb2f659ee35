// Every call may be made from any thread, at any time.
#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "suite.h"

namespace anyverbs::test {
namespace {

constexpr std::uint32_t kThreads = 4;

// Runs `work(0)` to `work(count - 1)` at once, and rethrows what any of them throws.
void in_parallel(std::uint32_t count, const std::function<void(std::uint32_t)>& work) {
  std::vector<std::future<void>> threads;
  for (std::uint32_t index = 0; index < count; ++index) {
    threads.push_back(std::async(std::launch::async, work, index));
  }
  for (std::future<void>& thread : threads) thread.get();
}

testing::AssertionResult is_permutation(std::vector<std::uint64_t> values) {
  std::ranges::sort(values);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != i) return testing::AssertionFailure() << i << " is missing or repeated";
  }
  return testing::AssertionSuccess();
}

constexpr std::uint32_t kEach = 200;
constexpr std::uint32_t kTotal = kThreads * kEach;
const Options kDeep{.qp = {.capacity = {kTotal, kTotal, 1, 1}}, .cq_depth = kTotal};

TEST(Threads, PostToOneQp) {
  const Pair pair{kDeep};
  const Endpoint& requester = pair.requester;
  const Endpoint& responder = pair.responder;

  in_parallel(2 * kThreads, [&](std::uint32_t thread) {
    const std::uint32_t first = thread / 2 * kEach;
    for (std::uint32_t id = first; id < first + kEach; ++id) {
      const std::ptrdiff_t slot = std::ptrdiff_t{8} * id;
      if (thread % 2 == 0) {
        responder.qp.receive({id, {responder.buffer.segment(slot, 8)}});
      } else {
        requester.buffer.set_word(slot, id);
        requester.qp.post({.id = id, .local = {requester.buffer.segment(slot, 8)}});
      }
    }
  });

  // The messages arrive in the order in which they complete, and that keeps each thread's order.
  std::vector<std::uint64_t> sent_by(kThreads);
  std::vector<std::uint64_t> receives;
  for (std::uint32_t count = 0; count < kTotal; ++count) {
    const ibv_wc sent = requester.sends.next();
    const std::uint64_t thread = sent.wr_id / kEach;
    ASSERT_THAT(sent, Succeeded(thread * kEach + sent_by.at(thread)++));
    const ibv_wc arrived = responder.receives.next();
    ASSERT_THAT(arrived, Received(arrived.wr_id, 8));
    ASSERT_EQ(responder.buffer.word(8 * arrived.wr_id), sent.wr_id);
    receives.push_back(arrived.wr_id);
  }
  EXPECT_TRUE(is_permutation(receives));
}

TEST(Threads, PollOneCq) {
  const Pair pair{kDeep};
  for (std::uint64_t id = 0; id < kTotal; ++id) pair.responder.qp.receive({id});
  std::vector<std::uint64_t> ids(kTotal);

  in_parallel(kThreads + 1, [&](std::uint32_t thread) {
    if (thread == kThreads) {
      for (std::uint64_t id = 0; id < kTotal; ++id) pair.requester.qp.post({.id = id});
      return;
    }
    for (std::uint32_t count = 0; count < kEach; ++count) {
      const ibv_wc arrived = pair.responder.receives.next();
      ASSERT_EQ(arrived.status, IBV_WC_SUCCESS);
      ids[thread * kEach + count] = arrived.wr_id;
    }
  });

  EXPECT_TRUE(is_permutation(ids));
}

TEST(Threads, AtomicsFromSeveralQpsLoseNoUpdate) {
  const Endpoint server;
  server.buffer.set_word(0, 0);
  std::vector<std::uint64_t> tickets(kTotal);

  in_parallel(kThreads, [&](std::uint32_t thread) {
    Endpoint client;
    Qp qp{server.device, server.sends, server.receives};
    connect(client.qp, qp);
    for (std::uint32_t count = 0; count < kEach; ++count) {
      ASSERT_THAT(client.run({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                              .local = {client.buffer.segment(0, 8)},
                              .remote = server.buffer.remote(),
                              .compare_add = 1}),
                  Succeeded(0));
      tickets[thread * kEach + count] = client.buffer.word(0);
    }
  });

  EXPECT_EQ(server.buffer.word(0), kTotal);
  EXPECT_TRUE(is_permutation(tickets));
}

TEST(Threads, CreateUseAndDestroyObjectsInOneDomain) {
  const Device device;

  in_parallel(kThreads, [&](std::uint32_t thread) {
    for (std::uint32_t round = 0; round < 15; ++round) {
      const Cq cq{device};
      const Buffer source{device.pd(), 8 * kKiB};
      const Buffer target{device.pd(), 8 * kKiB};
      Qp sender{device, cq, cq};
      Qp receiver{device, cq, cq};
      connect(sender, receiver);
      fill(source.bytes(), thread * 100 + round);

      sender.post({1, IBV_WR_RDMA_WRITE, {source.segment(0, source.size())}, target.remote()});

      ASSERT_THAT(cq.next(), Succeeded(1));
      ASSERT_TRUE(same_bytes(target.bytes(), source.bytes()));
    }
  });
}

TEST(Threads, OpenAndCloseDevices) {
  in_parallel(kThreads, [](std::uint32_t) {
    for (int round = 0; round < 5; ++round) {
      const Pair pair;
      ASSERT_TRUE(carries_a_message(pair.requester, pair.responder));
    }
  });
}

// Writes to the responder's buffer until a request fails, and returns that status.
std::future<ibv_wc_status> keep_writing(const Pair& pair) {
  const Endpoint& requester = pair.requester;
  fill(requester.buffer.bytes(), 1);
  const Request write{1,
                      IBV_WR_RDMA_WRITE,
                      {requester.buffer.segment(0, requester.buffer.size())},
                      pair.responder.buffer.remote()};
  auto writer = std::async(std::launch::async, [&requester, write] {
    ibv_wc_status status = IBV_WC_SUCCESS;
    eventually([&] {
      status = requester.run(write).status;
      return status != IBV_WC_SUCCESS;
    });
    return status;
  });
  // Only a WRITE's last word may be read while the WRITE lands.
  const std::size_t last = requester.buffer.size() - 8;
  const std::uint64_t last_word = requester.buffer.word(last);
  EXPECT_TRUE(eventually([&] { return pair.responder.buffer.word(last) == last_word; }));
  return writer;
}

TEST(Threads, NoWriteLandsAfterDeregistrationReturns) {
  for (int round = 0; round < 5; ++round) {
    Pair pair;
    auto writer = keep_writing(pair);

    pair.responder.buffer.deregister();
    std::ranges::fill(pair.responder.buffer.bytes(), kBlank);

    ASSERT_EQ(writer.get(), IBV_WC_REM_ACCESS_ERR);
    ASSERT_TRUE(is_blank(pair.responder.buffer.bytes()));
  }
}

TEST(Threads, NoWriteLandsAfterDestroyingTheQpReturns) {
  Pair pair{{.path = {.timeout = 15, .retry_count = 1}}};
  auto writer = keep_writing(pair);

  pair.responder.qp.destroy();
  std::ranges::fill(pair.responder.buffer.bytes(), kBlank);

  EXPECT_EQ(writer.get(), IBV_WC_RETRY_EXC_ERR);
  EXPECT_TRUE(is_blank(pair.responder.buffer.bytes()));
}

TEST(Threads, MovingToErrorWhileAnotherPostsCompletesEveryRequestOnce) {
  const Pair pair{kDeep};
  const Endpoint& requester = pair.requester;
  std::atomic<std::uint32_t> posted = 0;

  in_parallel(2, [&](std::uint32_t thread) {
    if (thread == 0) {
      eventually([&] { return posted >= kEach; });
      return requester.qp.move_to(IBV_QPS_ERR);
    }
    for (; posted < kTotal; ++posted) {
      requester.qp.post({posted,
                         IBV_WR_RDMA_WRITE,
                         {requester.buffer.segment(0, 8)},
                         pair.responder.buffer.remote()});
    }
  });

  bool flushing = false;
  for (std::uint64_t id = 0; id < kTotal; ++id) {
    const ibv_wc done = requester.sends.next();
    flushing = flushing || done.status != IBV_WC_SUCCESS;
    ASSERT_THAT(done, flushing ? Flushed(id) : Succeeded(id));
  }
  EXPECT_THAT(requester.sends.stragglers(), IsEmpty());
}

}  // namespace
}  // namespace anyverbs::test
