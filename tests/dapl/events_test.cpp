#include <atomic>
#include <future>

#include "fixture.h"

namespace dapl_test {
namespace {

class Events : public Pair {
 protected:
  std::future<DAT_RETURN> start_waiting(DAT_EVD_HANDLE evd, DAT_COUNT threshold = 1) {
    auto result = std::async(std::launch::async, [this, evd, threshold] {
      return dat_evd_wait(evd, kPatience, threshold, &event, &more);
    });
    await_waiter(evd);
    return result;
  }
  void replace_with_solicited_endpoint() {
    DAT_EP_ATTR shape = describe_endpoint(server.ep).ep_attr;
    shape.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    EXPECT_DONE(dat_ep_free(server.ep));
    server.ep = server.new_endpoint(&shape);
  }
  // A wait also succeeds if it finds an event when its time is up.
  static bool ends_early(const std::future<DAT_RETURN>& waiting) {
    return waiting.wait_for(std::chrono::microseconds{kPatience / 2}) == std::future_status::ready;
  }
  DAT_CNO_HANDLE new_notifier(DAT_EVD_HANDLE evd, DAT_OS_WAIT_PROXY_AGENT agent = {}) {
    DAT_CNO_HANDLE cno = {};
    EXPECT_DONE(dat_cno_create(server.ia, agent, &cno));
    EXPECT_DONE(dat_evd_modify_cno(evd, cno));
    return cno;
  }

  DAT_EVENT event{};
  DAT_COUNT more = -1;
  DAT_EVD_HANDLE source = {};
};

TEST_F(Events, AWaitTimesOut) {
  EXPECT_EQ(dat_evd_wait(server.receives, 0, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
  EXPECT_EQ(dat_evd_wait(server.connections, 2000, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
  EXPECT_EQ(more, 0);
  EXPECT_DAT(dat_evd_wait(server.receives, 0, kLength + 1, &event, &more), DAT_INVALID_PARAMETER);
}

TEST_F(Events, AWaitEndsWhenItIsMadeUnwaitable) {
  auto waiting = start_waiting(server.receives);
  DAT_COUNT unused = 0;
  EXPECT_DAT(dat_evd_wait(server.receives, 0, 1, &event, &unused), DAT_INVALID_STATE);
  EXPECT_DONE(dat_evd_set_unwaitable(server.receives));
  EXPECT_EQ(DAT_GET_SUBTYPE(waiting.get()), DAT_INVALID_STATE_EVD_UNWAITABLE);
  EXPECT_DAT(dat_evd_wait(server.receives, kPatience, 1, &event, &more), DAT_INVALID_STATE);
  EXPECT_DONE(dat_evd_clear_unwaitable(server.receives));
  EXPECT_EQ(dat_evd_wait(server.receives, 0, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
}

TEST_F(Events, AWaitEndsEvenIfItIsMadeWaitableAgainAtOnce) {
  auto waiting = start_waiting(server.connections);
  EXPECT_DONE(dat_evd_set_unwaitable(server.connections));
  EXPECT_DONE(dat_evd_clear_unwaitable(server.connections));
  EXPECT_DAT(waiting.get(), DAT_INVALID_STATE);
}

TEST_F(Events, AWaitEndsWhenTheAdapterIsClosed) {
  auto waiting = start_waiting(server.receives);
  EXPECT_DONE(dat_ia_close(server.ia, DAT_CLOSE_ABRUPT_FLAG));
  EXPECT_DAT(waiting.get(), DAT_ABORT);
}

TEST_F(Events, AThresholdHoldsAWaitBack) {
  connect();
  for (const std::size_t offset : {0, 64, 128}) EXPECT_DONE(server.receive(offset));
  auto waiting = start_waiting(server.receives, 3);
  for (const char* const text : {"one", "two", "three"}) {
    EXPECT_EQ(waiting.wait_for(std::chrono::seconds{0}), std::future_status::timeout);
    EXPECT_DONE(client.send(text));
    next_transfer(client.requests);
  }
  EXPECT_DONE(waiting.get());
  EXPECT_EQ(event.event_data.dto_completion_event_data.transfered_length, 3U);
  EXPECT_EQ(more, 2);
  EXPECT_EQ(dat_evd_wait(server.receives, 0, 3, &event, &more), DAT_TIMEOUT_EXPIRED);
  EXPECT_EQ(more, 2);
  EXPECT_EQ(server.next_message(), "two");
  EXPECT_EQ(server.next_message(), "three");
}

TEST_F(Events, ASolicitedMessageEndsAWaitForOne) {
  replace_with_solicited_endpoint();
  connect();
  for (const std::size_t offset : {0, 64}) EXPECT_DONE(server.receive(offset));
  auto waiting = start_waiting(server.receives);
  EXPECT_DONE(client.send("quiet"));
  EXPECT_EQ(waiting.wait_for(std::chrono::milliseconds{50}), std::future_status::timeout);
  EXPECT_DONE(client.send("loud", DAT_COMPLETION_SOLICITED_WAIT_FLAG));
  EXPECT_TRUE(ends_early(waiting));
  EXPECT_DONE(waiting.get());
  EXPECT_EQ(server.next_message(), "loud");
}

TEST_F(Events, ASolicitedMessageIsNotMissedAsAWaitBegins) {
  replace_with_solicited_endpoint();
  connect();
  constexpr int kRounds = 200;
  std::atomic<int> begun = 0;
  auto waiting = std::async(std::launch::async, [&] {
    DAT_RETURN status = DAT_SUCCESS;
    while (status == DAT_SUCCESS && begun != kRounds) {
      server.receive(0);
      ++begun;
      status = dat_evd_wait(server.receives, DAT_TIMEOUT_INFINITE, 1, &event, &more);
    }
    return status;
  });
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::microseconds{kPatience};
  for (int round = 0; round < kRounds && Clock::now() < end; ++round) {
    while (begun == round && Clock::now() < end) SwitchToThread();
    // Each round sends at another moment of the wait's first microseconds.
    const auto moment = Clock::now() + std::chrono::nanoseconds{round % 100 * 300};
    while (Clock::now() < moment) YieldProcessor();
    EXPECT_DONE(client.send("loud", DAT_COMPLETION_SOLICITED_WAIT_FLAG));
    while (is_empty(client.requests) && Clock::now() < end) SwitchToThread();
  }
  EXPECT_EQ(waiting.wait_until(end), std::future_status::ready);
  EXPECT_DONE(dat_evd_set_unwaitable(server.receives));
  EXPECT_DONE(waiting.get());
}

TEST_F(Events, ASolicitedEndpointsRequestsEndAWaitOnTheSameDispatcher) {
  server.requests = server.receives;
  replace_with_solicited_endpoint();
  connect();
  EXPECT_DONE(client.receive(0));
  auto waiting = start_waiting(server.requests);
  EXPECT_DONE(server.send("quiet"));
  EXPECT_TRUE(ends_early(waiting));
}

TEST_F(Events, AnOrdinaryEndpointEndsAWaitThatBeganForSolicitedMessages) {
  replace_with_solicited_endpoint();
  auto waiting = start_waiting(server.receives);
  server.ep = server.new_endpoint();
  connect();
  EXPECT_DONE(server.receive(0));
  EXPECT_DONE(client.send("quiet"));
  EXPECT_TRUE(ends_early(waiting));
}

TEST_F(Events, AnOverflowIsReported) {
  server.receives = server.new_dispatcher(DAT_EVD_DTO_FLAG, 1);
  server.ep = server.new_endpoint();
  connect();
  for (int count = 0; count < 60; ++count) EXPECT_DONE(server.receive(0));
  for (int count = 0; count < 60; ++count) client.send("flood");
  const DAT_EVENT overflow = next(server.errors, DAT_ASYNC_ERROR_EVD_OVERFLOW);
  EXPECT_EQ(overflow.event_data.asynch_error_event_data.dat_handle, server.receives);
}

TEST_F(Events, SoftwareEventsKeepTheirOrderAndFillTheQueue) {
  const DAT_EVD_HANDLE evd = server.new_dispatcher(DAT_EVD_SOFTWARE_FLAG, 2);
  std::array<char, 3> marks{};
  EXPECT_DONE(post_software_event(evd, &marks[0]));
  EXPECT_DONE(post_software_event(evd, &marks[1]));
  EXPECT_DAT(post_software_event(evd, &marks[2]), DAT_QUEUE_FULL);
  EXPECT_DAT(dat_evd_resize(evd, 1), DAT_INVALID_STATE);
  EXPECT_DONE(dat_evd_resize(evd, 3));
  EXPECT_DONE(post_software_event(evd, &marks[2]));
  for (char& mark : marks) {
    EXPECT_EQ(next(evd, DAT_SOFTWARE_EVENT).event_data.software_event_data.pointer, &mark);
  }
  EXPECT_DAT(dat_evd_post_se(evd, &event), DAT_INVALID_PARAMETER);
}

TEST_F(Events, OneDispatcherTakesEveryKind) {
  server.receives = server.requests = server.connections = server.arrivals =
      server.new_dispatcher(DAT_EVD_DEFAULT_FLAG);
  server.ep = server.new_endpoint();
  connect();
  EXPECT_DONE(server.receive(0));
  EXPECT_DONE(client.send("goodbye"));
  EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
  EXPECT_EQ(server.next_message(), "goodbye");
  next(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_F(Events, ADispatcherOfTransfersGrows) {
  server.receives = server.new_dispatcher(DAT_EVD_DTO_FLAG, 2);
  server.ep = server.new_endpoint();
  const DAT_RETURN status = dat_evd_resize(server.receives, 40);
  if (status != DAT_SUCCESS && is_netdirect()) {
    EXPECT_DAT(status, DAT_MODEL_NOT_SUPPORTED);
    GTEST_SKIP() << "the adapter cannot resize a completion queue";
  }
  connect();
  for (int count = 0; count < 40; ++count) {
    EXPECT_DONE(server.receive(0));
    EXPECT_DONE(client.send("many"));
  }
  EXPECT_DONE(dat_evd_wait(server.receives, kPatience, 40, &event, &more));
  EXPECT_EQ(more, 39);
}

TEST_F(Events, ANotifierNamesTheDispatcherEachTime) {
  connect();
  const DAT_CNO_HANDLE cno = new_notifier(server.receives);
  EXPECT_DONE(dat_evd_modify_cno(server.connections, cno));
  EXPECT_DAT(dat_cno_wait(cno, 1000, &source), DAT_QUEUE_EMPTY);
  EXPECT_DAT(dat_cno_free(cno), DAT_INVALID_STATE);
  for (int round = 0; round < 20; ++round) {
    EXPECT_DONE(server.receive(0));
    EXPECT_DONE(client.send("news"));
    do {
      ASSERT_EQ(dat_cno_wait(cno, kPatience, &source), DAT_SUCCESS);
      ASSERT_EQ(source, server.receives);
    } while (is_empty(source));
  }
  EXPECT_DONE(dat_evd_modify_cno(server.receives, {}));
  dat_cno_wait(cno, 0, &source);
  EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  EXPECT_DONE(dat_cno_wait(cno, kPatience, &source));
  EXPECT_EQ(source, server.connections);
}

TEST_F(Events, ADisabledDispatcherDoesNotNotify) {
  const DAT_EVD_HANDLE evd = server.new_dispatcher(DAT_EVD_SOFTWARE_FLAG);
  const DAT_CNO_HANDLE cno = new_notifier(evd);
  EXPECT_DONE(dat_evd_disable(evd));
  EXPECT_DONE(post_software_event(evd));
  EXPECT_DAT(dat_cno_wait(cno, 0, &source), DAT_QUEUE_EMPTY);
  EXPECT_DONE(dat_evd_enable(evd));
  EXPECT_DONE(dat_cno_wait(cno, 0, &source));
  EXPECT_EQ(source, evd);
}

TEST_F(Events, WhatAWaiterLeavesBehindNotifies) {
  const DAT_EVD_HANDLE evd = server.new_dispatcher(DAT_EVD_SOFTWARE_FLAG);
  const DAT_CNO_HANDLE cno = new_notifier(evd);
  auto waiting = start_waiting(evd, 2);
  for (int count = 0; count < 2; ++count) EXPECT_DONE(post_software_event(evd));
  EXPECT_DONE(waiting.get());
  EXPECT_DONE(dat_cno_wait(cno, 0, &source));
}

TEST_F(Events, AnAgentIsCalledOnceAndMayCallDapl) {
  connect();
  std::promise<bool> found_one;
  const DAT_AGENT_FUNC agent = [](void* promise, DAT_EVD_HANDLE evd) {
    static_cast<std::promise<bool>*>(promise)->set_value(!is_empty(evd));
  };
  const DAT_CNO_HANDLE cno = new_notifier(server.receives, {&found_one, agent});
  EXPECT_DONE(server.receive(0));
  EXPECT_DONE(client.send("news"));
  EXPECT_TRUE(found_one.get_future().get());
  DAT_CNO_PARAM param{};
  EXPECT_DONE(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &param));
  EXPECT_EQ(param.proxy_type, DAT_PROXY_TYPE_NONE);
}

}  // namespace
}  // namespace dapl_test
