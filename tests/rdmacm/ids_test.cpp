// What an id does without a peer: addresses, ports, channels, options and queues.
#include <rdma/rsocket.h>

#include <future>
#include <set>
#include <thread>

#include "fixture.h"

namespace anyverbs::test::cm {
namespace {

using Info = std::unique_ptr<rdma_addrinfo, decltype(&rdma_freeaddrinfo)>;

Info look_up(const char* node, const char* service, const rdma_addrinfo* hints) {
  rdma_addrinfo* found = nullptr;
  must(rdma_getaddrinfo(node, service, hints, &found));
  return {found, rdma_freeaddrinfo};
}

// Leaves one event waiting on the id's channel.
void cause_event(const Id& id) { must(rdma_resolve_addr(id, nullptr, here().at(1), kTimeoutMs)); }

TEST(Devices, AreTheSameOpenContextsEachTimeAndForIds) {
  int count = 0;
  ibv_context** const first = rdma_get_devices(&count);
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(first[count], nullptr);
  const std::vector<ibv_context*> contexts(first, first + count);
  rdma_free_devices(first);

  ibv_context** const second = rdma_get_devices(nullptr);
  EXPECT_THAT(contexts, testing::ElementsAreArray(second, count));
  rdma_free_devices(second);
  const Channel channel;
  EXPECT_THAT(contexts, testing::Contains(channel.id_on_device()->verbs));
}

TEST(Ids, StartWithTheirArgumentsAndNoDevice) {
  const Channel channel;
  int context = 0;
  const Id stream = channel.new_id(RDMA_PS_TCP, &context);
  EXPECT_EQ(stream->channel, channel);
  EXPECT_EQ(stream->context, &context);
  EXPECT_EQ(stream->ps, RDMA_PS_TCP);
  EXPECT_EQ(stream->qp_type, IBV_QPT_RC);
  EXPECT_EQ(stream->verbs, nullptr);
  EXPECT_EQ(rdma_get_src_port(stream), 0);
  EXPECT_EQ(channel.new_id(RDMA_PS_UDP)->qp_type, IBV_QPT_UD);
}

TEST(Ids, NeedAKnownPortSpace) {
  rdma_cm_id* id = nullptr;
  EXPECT_EQ(error_of(rdma_create_id(Channel{}, &id, nullptr, static_cast<rdma_port_space>(7))),
            EINVAL);
}

TEST(Ids, RefuseCallsOutOfTurn) {
  const Channel channel;
  const Id id = channel.bound_id();
  rdma_conn_param parameters{};
  EXPECT_EQ(error_of(rdma_bind_addr(id, here())), EINVAL);
  EXPECT_EQ(error_of(rdma_resolve_route(id, kTimeoutMs)), EINVAL);
  EXPECT_EQ(error_of(rdma_connect(id, &parameters)), EINVAL);
  EXPECT_EQ(error_of(rdma_accept(id, &parameters)), EINVAL);
  EXPECT_EQ(error_of(rdma_reject(id, nullptr, 0)), EINVAL);
  EXPECT_EQ(error_of(rdma_disconnect(id)), EINVAL);
  EXPECT_EQ(error_of(rdma_notify(id, IBV_EVENT_COMM_EST)), EINVAL);

  must(rdma_listen(id, 1));
  rdma_cm_id* request = nullptr;
  EXPECT_EQ(error_of(rdma_get_request(id, &request)), EINVAL) << "it is not synchronous";
  EXPECT_EQ(error_of(rdma_resolve_addr(id, nullptr, here().at(1), kTimeoutMs)), EINVAL);
  EXPECT_TRUE(channel.stays_quiet());
}

TEST(Binding, ToAnAddressPicksItsDeviceAndAPort) {
  const Channel channel;
  const Id id = channel.bound_id(here(), RDMA_PS_UDP);
  ASSERT_NE(id->verbs, nullptr);
  EXPECT_EQ(id->port_num, 1);
  EXPECT_EQ(id->pd->context, id->verbs);
  EXPECT_GE(id.local().port(), 1024);
  EXPECT_EQ(id.local(), here().at(ntohs(rdma_get_src_port(id))));
  EXPECT_EQ(text_of(id->route.addr.addr.ibaddr.sgid), here().gid_text());
}

TEST(Binding, ToAGivenPortPicksTheDevice) {
  const Channel channel;
  const Id elsewhere = channel.bound_id();
  EXPECT_NE(channel.bound_id(elsewhere.local(), RDMA_PS_IB)->verbs, nullptr);
}

TEST(Binding, ToAWildcardOrPlainLoopbackPicksNoDevice) {
  const Channel channel;
  for (const char* name : {"0.0.0.0", "::", "127.0.0.1", "::1"}) {
    const Id id = channel.bound_id(Address{name});
    EXPECT_EQ(id->verbs, nullptr) << name;
    EXPECT_NE(id.local().port(), 0) << name;
  }
}

TEST(Binding, IsImpliedByListening) {
  const Channel channel;
  const Id id = channel.new_id();
  must(rdma_listen(id, 1));
  EXPECT_EQ(id.local().host(), "0.0.0.0");
  EXPECT_NE(id.local().port(), 0);
}

TEST(Binding, RefusesBadAddressesAndCanBeTriedAgain) {
  const Channel channel;
  const Id id = channel.new_id();
  sockaddr_storage other_family{.ss_family = AF_UNIX};
  EXPECT_EQ(error_of(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&other_family))), EINVAL);
  EXPECT_EQ(error_of(rdma_bind_addr(id, Address{"fe80::1"})), EINVAL) << "it has no scope";
  EXPECT_EQ(error_of(rdma_bind_addr(id, Address{"192.0.2.1"})), EADDRNOTAVAIL);
  EXPECT_EQ(id->verbs, nullptr);
  EXPECT_EQ(error_of(rdma_bind_addr(id, here())), 0);
}

TEST(Ports, AreHeldUntilTheIdIsDestroyed) {
  const Channel channel;
  Id holder = channel.bound_id();
  const Address taken = holder.local();
  const Id rival = channel.new_id();
  EXPECT_EQ(error_of(rdma_bind_addr(rival, taken)), EADDRINUSE);
  EXPECT_EQ(error_of(rdma_bind_addr(rival, taken.wildcard())), EADDRNOTAVAIL);
  EXPECT_EQ(rival->verbs, nullptr);
  holder.destroy();
  EXPECT_EQ(error_of(rdma_bind_addr(rival, taken)), 0);
}

TEST(Ports, OfTheTwoSpacesAreApart) {
  const Channel channel;
  const Id stream = channel.bound_id();
  EXPECT_EQ(error_of(rdma_bind_addr(channel.new_id(RDMA_PS_UDP), stream.local())), 0);
}

TEST(Ports, ThatAreChosenForUsDiffer) {
  const Channel channel;
  std::vector<Id> ids;
  std::set<std::uint16_t> ports;
  for (int i = 0; i < 40; ++i) {
    ids.push_back(i % 2 == 0 ? channel.bound_id() : channel.new_id());
    if (i % 2 != 0) channel.route(ids.back(), here().at(1));
    ports.insert(ids.back().local().port());
  }
  EXPECT_EQ(ports.size(), ids.size());
}

TEST(Ports, CanBeSharedByConsentButNotListenedOnThen) {
  const Channel channel;
  const Id first = channel.new_id();
  Id second = channel.new_id();
  ASSERT_EQ(first.set(RDMA_OPTION_ID_REUSEADDR, 1), 0);
  ASSERT_EQ(second.set(RDMA_OPTION_ID_REUSEADDR, 1), 0);
  must(rdma_bind_addr(first, here()));
  EXPECT_EQ(error_of(rdma_bind_addr(second, first.local())), 0);
  EXPECT_EQ(error_of(rdma_bind_addr(channel.new_id(), first.local())), EADDRINUSE);
  EXPECT_EQ(error_of(rdma_listen(first, 1)), EADDRINUSE);
  second.destroy();
  EXPECT_EQ(error_of(rdma_listen(first, 1)), 0);
}

TEST(Ports, OfTheIpv6WildcardIncludeIpv4UnlessToldOtherwise) {
  const Channel channel;
  for (const int only : {0, 1}) {
    const Id v6 = channel.new_id();
    ASSERT_EQ(v6.set(RDMA_OPTION_ID_AFONLY, only), 0);
    must(rdma_bind_addr(v6, Address{"::"}));
    EXPECT_EQ(error_of(rdma_bind_addr(channel.new_id(), Address{"0.0.0.0", v6.local().port()})),
              only ? 0 : EADDRNOTAVAIL);
  }
}

TEST(Ports, AreOneSpaceForAllProcessesAndDieWithTheirHolder) {
  const auto holder = start_peer([](const Partner& test) {
    const Channel channel;
    const Id id = channel.listener();
    test.send(id.local().port());
    test.receive();
  });
  const Address taken = here().at(holder->receive());
  const Channel channel;
  const Id id = channel.new_id();
  EXPECT_EQ(error_of(rdma_bind_addr(id, taken)), EADDRINUSE);
  holder->kill();
  EXPECT_EQ(error_of(rdma_bind_addr(id, taken)), 0);
}

TEST(Resolving, GivesASourceADeviceAndThenAPath) {
  const Channel channel;
  const Id id = channel.new_id();
  must(rdma_resolve_addr(id, nullptr, here().at(4321), kTimeoutMs));
  const Seen resolved = channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_EQ(resolved.id, id);
  EXPECT_EQ(resolved.status, 0);
  ASSERT_NE(id->verbs, nullptr);
  EXPECT_EQ(id.local().host(), here().host());
  EXPECT_EQ(id.peer(), here().at(4321));
  EXPECT_EQ(rdma_get_dst_port(id), htons(4321));
  EXPECT_EQ(id->route.num_paths, 0);

  ASSERT_EQ(id.set(RDMA_OPTION_ID_TOS, std::uint8_t{0x60}), 0);
  must(rdma_resolve_route(id, kTimeoutMs));
  channel.expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
  ASSERT_EQ(id->route.num_paths, 1);
  const ibv_sa_path_rec& path = *id->route.path_rec;
  ibv_port_attr port{};
  ASSERT_EQ(ibv_query_port(id->verbs, id->port_num, &port), 0);
  EXPECT_EQ(path.mtu, port.active_mtu);
  EXPECT_EQ(path.traffic_class, 0x60);
  EXPECT_EQ(path.pkey, 0xFFFF);
  EXPECT_EQ(text_of(path.sgid), here().gid_text());
  EXPECT_EQ(text_of(path.dgid), here().gid_text());
}

TEST(Resolving, KeepsTheAddressThatWasBound) {
  const Channel channel;
  const Id id = channel.bound_id();
  const Address bound = id.local();
  channel.route(id, here().at(1));
  EXPECT_EQ(id.local(), bound);
}

TEST(Resolving, RefusesToMixFamilies) {
  const Channel channel;
  const Address other{here().is_v4() ? "::1" : "127.0.0.1", 1};
  EXPECT_EQ(error_of(rdma_resolve_addr(channel.new_id(), here(), other, kTimeoutMs)), EINVAL);
}

TEST(Resolving, CanBeReplacedByAGivenPath) {
  const Channel channel;
  const Id id = channel.new_id();
  cause_event(id);
  channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  ibv_path_data given{.flags = IBV_PATH_FLAG_ALTERNATE,
                      .path = {.dgid = id->route.addr.addr.ibaddr.dgid,
                               .sgid = id->route.addr.addr.ibaddr.sgid,
                               .pkey = 0xFFFF,
                               .mtu = 0x80 | IBV_MTU_512}};
  const auto set = [&] {
    return error_of(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &given, sizeof given));
  };
  EXPECT_EQ(set(), EINVAL);
  given.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
  ASSERT_EQ(set(), 0);
  channel.expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
  EXPECT_EQ(id->route.path_rec->mtu, IBV_MTU_512);
}

TEST(Options, AreCheckedForNameSizeAndTime) {
  const Channel channel;
  const Id id = channel.listener();
  EXPECT_EQ(id.set(99, 1), ENOSYS);
  EXPECT_EQ(id.set(RDMA_OPTION_ID_TOS, 1), EINVAL) << "an int is too long";
  EXPECT_EQ(id.set(RDMA_OPTION_ID_REUSEADDR, 1), EINVAL);
  EXPECT_EQ(id.set(RDMA_OPTION_ID_AFONLY, 1), EINVAL);
  EXPECT_EQ(channel.new_id(RDMA_PS_UDP).set(RDMA_OPTION_ID_ACK_TIMEOUT, std::uint8_t{9}), EINVAL);
}

TEST(AddressInfo, NamesADestinationAndKeepsTheHintedSource) {
  const rdma_addrinfo hints{.ai_flags = RAI_NUMERICHOST,
                            .ai_port_space = RDMA_PS_TCP,
                            .ai_src_len = sizeof(sockaddr_in6),
                            .ai_src_addr = here()};
  const Info info = look_up(here().host().c_str(), "4321", &hints);
  EXPECT_EQ(info->ai_family, here().is_v4() ? AF_INET : AF_INET6);
  EXPECT_EQ(info->ai_qp_type, IBV_QPT_RC);
  EXPECT_EQ(info->ai_port_space, RDMA_PS_TCP);
  EXPECT_EQ(Address{info->ai_dst_addr}, here().at(4321));
  EXPECT_EQ(Address{info->ai_src_addr}, here());
}

TEST(AddressInfo, NamesAPassiveWildcard) {
  const rdma_addrinfo hints{
      .ai_flags = RAI_PASSIVE, .ai_family = AF_INET, .ai_port_space = RDMA_PS_UDP};
  const Info info = look_up(nullptr, "4321", &hints);
  EXPECT_EQ(info->ai_flags, RAI_PASSIVE);
  EXPECT_EQ(info->ai_qp_type, IBV_QPT_UD);
  EXPECT_EQ(Address{info->ai_src_addr}, (Address{"0.0.0.0", 4321}));
  EXPECT_EQ(info->ai_dst_addr, nullptr);
}

TEST(AddressInfo, DefaultsToConnections) {
  const Info info = look_up(here().host().c_str(), nullptr, nullptr);
  EXPECT_EQ(info->ai_qp_type, IBV_QPT_RC);
  EXPECT_EQ(info->ai_port_space, RDMA_PS_TCP);
}

TEST(AddressInfo, FailsWithTheResolversCodeOrErrno) {
  const rdma_addrinfo hints{.ai_flags = RAI_NUMERICHOST};
  rdma_addrinfo* found = nullptr;
  EXPECT_EQ(rdma_getaddrinfo("not-a-number", "1", &hints, &found), unknown_name_error());
  EXPECT_EQ(error_of(rdma_getaddrinfo(nullptr, nullptr, nullptr, &found)), EINVAL);
}

TEST(AddressInfo, CanComeAsAnEvent) {
  const auto resolve = IF_EXPORTED(rdma_resolve_addrinfo);
  const auto query = IF_EXPORTED(rdma_query_addrinfo);
  if (resolve == nullptr) GTEST_SKIP() << "the library is older than RDMACM_1.4";
  const Channel channel;
  const Id id = channel.new_id();
  const rdma_addrinfo hints{.ai_flags = RAI_NUMERICHOST | RAI_DNS};
  rdma_addrinfo* found = nullptr;
  must(resolve(id, "not-a-number", "1", &hints));
  EXPECT_NE(channel.expect(RDMA_CM_EVENT_ADDRINFO_ERROR).status, 0);
  EXPECT_EQ(error_of(query(id, &found)), ENOENT);

  must(resolve(id, here().host().c_str(), "4321", &hints));
  channel.expect(RDMA_CM_EVENT_ADDRINFO_RESOLVED);
  must(query(id, &found));
  EXPECT_EQ(Address{Info(found, rdma_freeaddrinfo)->ai_dst_addr}, here().at(4321));
}

TEST(Channels, AreReadableForAsLongAsAnEventWaits) {
  const Channel channel;
  const Id first = channel.new_id();
  const Id second = channel.new_id();
  const Watch watch{channel.fd(), Watch::Trigger::kLevel};
  EXPECT_FALSE(watch.fires(Duration{0}));
  cause_event(first);
  cause_event(second);
  for (int left = 2; left > 0; --left) {
    EXPECT_TRUE(watch.fires());
    channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  }
  EXPECT_FALSE(watch.fires(Duration{0}));
}

TEST(Channels, WorkWithRpollAndRselect) {
  const Channel channel;
  const Id id = channel.new_id();
  pollfd entry{.events = POLLIN};
  entry.fd = channel.fd();
  EXPECT_EQ(rpoll(&entry, 1, 0), 0);
  cause_event(id);
  EXPECT_EQ(rpoll(&entry, 1, kPatience.count()), 1);
  EXPECT_EQ(entry.revents, POLLIN);
  fd_set wanted{};
  FD_SET(entry.fd, &wanted);
  timeval at_once{};
  EXPECT_EQ(rselect(channel.fd() + 1, &wanted, nullptr, nullptr, &at_once), 1);
  EXPECT_EQ(error_of(rlisten(channel.fd(), 1)), EBADF);
}

TEST(Channels, CanBeNonBlocking) {
  const Channel channel;
  set_nonblocking(channel.fd());
  rdma_cm_event* event = nullptr;
  EXPECT_EQ(error_of(rdma_get_cm_event(channel, &event)), EAGAIN);
}

TEST(Channels, LetASignalEndTheWait) {
  const Channel channel;
  const Id id = channel.new_id();
  const auto wait = [&] {
    rdma_cm_event* event = nullptr;
    return rdma_get_cm_event(channel, &event) == 0 ? rdma_ack_cm_event(event) : -1;
  };
  const std::optional<int> error = errno_when_signalled(wait, [&] { cause_event(id); });
  if (!error) GTEST_SKIP() << kNoSignals;
  EXPECT_EQ(error, EINTR);
}

TEST(Channels, LetAWaitingThreadBeCancelled) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer trips over its own marks on frames that cancellation unwinds";
#endif
  const Channel channel;
  const std::optional<bool> cancelled = is_cancellable([&] {
    rdma_cm_event* event = nullptr;
    rdma_get_cm_event(channel, &event);
  });
  if (!cancelled) GTEST_SKIP() << "this system does not cancel threads";
  EXPECT_TRUE(*cancelled);

  const Id id = channel.new_id();
  cause_event(id);
  channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
}

// Event threads do this as their programs end, and take an error for a failure of the program.
TEST(Channels, ThatWereDestroyedUnderTheirThreadLeaveItAsleep) {
  std::optional<Channel> channel{std::in_place};
  Id id = channel->new_id();
  std::promise<void> took_one;
  std::future<void> has_taken_one = took_one.get_future();
  std::promise<void> destroyed;
  std::packaged_task<int(rdma_event_channel*)> event_loop{
      [took_one = std::move(took_one),
       is_destroyed = destroyed.get_future()](rdma_event_channel* events) mutable {
        rdma_cm_event* event = nullptr;
        if (rdma_get_cm_event(events, &event) == 0) rdma_ack_cm_event(event);
        took_one.set_value();
        is_destroyed.wait();
        return rdma_get_cm_event(events, &event);
      }};
  const std::future<int> ended = event_loop.get_future();
  std::thread{std::move(event_loop), static_cast<rdma_event_channel*>(*channel)}.detach();
  std::this_thread::sleep_for(10 * kQuiet);  // Until it waits.
  cause_event(id);
  has_taken_one.wait();
  id.destroy();
  channel.reset();
  destroyed.set_value();
  EXPECT_EQ(ended.wait_for(kQuiet), std::future_status::timeout);
}

TEST(Channels, ThatWereDestroyedGiveAnError) {
  rdma_event_channel* const destroyed = Channel{};
  rdma_cm_event* event = nullptr;
  EXPECT_EQ(rdma_get_cm_event(destroyed, &event), -1);
}

TEST(Channels, CarryTheProgramsOwnEvents) {
  const auto write = IF_EXPORTED(rdma_write_cm_event);
  if (write == nullptr) GTEST_SKIP() << "the library is older than RDMACM_1.4";
  const Channel channel;
  const Id id = channel.new_id();
  EXPECT_EQ(error_of(write(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0)), EINVAL);
  must(write(id, RDMA_CM_EVENT_USER, 7, 0x1122'3344'5566'7788));
  const Seen seen = channel.expect(RDMA_CM_EVENT_USER);
  EXPECT_EQ(seen.id, id);
  EXPECT_EQ(seen.status, 7);
  EXPECT_EQ(seen.param.arg, 0x1122'3344'5566'7788U);
}

TEST(Events, HaveNames) {
  EXPECT_STREQ(rdma_event_str(RDMA_CM_EVENT_ADDR_RESOLVED), "RDMA_CM_EVENT_ADDR_RESOLVED");
  EXPECT_STREQ(rdma_event_str(RDMA_CM_EVENT_TIMEWAIT_EXIT), "RDMA_CM_EVENT_TIMEWAIT_EXIT");
  EXPECT_STREQ(rdma_event_str(static_cast<rdma_cm_event_type>(31)), "UNKNOWN EVENT");
}

TEST(Events, ThatWereNotTakenGoWithTheirId) {
  const Channel channel;
  Id id = channel.new_id();
  cause_event(id);
  ASSERT_TRUE(readable(channel.fd()));
  id.destroy();
  EXPECT_TRUE(channel.stays_quiet());
}

TEST(Events, ThatWereTakenHoldUpDestructionAndMigration) {
  const Channel channel;
  const Channel other;
  for (const bool migrates : {false, true}) {
    Id id = channel.new_id();
    cause_event(id);
    rdma_cm_event* const held = channel.take(RDMA_CM_EVENT_ADDR_RESOLVED);
    auto call = std::async(std::launch::async,
                           [&] { migrates ? must(rdma_migrate_id(id, other)) : id.destroy(); });
    EXPECT_EQ(call.wait_for(kQuiet), std::future_status::timeout);
    must(rdma_ack_cm_event(held));
    call.get();
  }
}

TEST(Migration, TakesWaitingEventsAlongAndLeavesOthers) {
  const Channel from;
  const Channel to;
  const Id moves = from.new_id();
  const Id stays = from.new_id();
  cause_event(moves);
  ASSERT_TRUE(readable(from.fd()));
  cause_event(stays);
  must(rdma_migrate_id(moves, to));
  EXPECT_EQ(moves->channel, to);
  EXPECT_EQ(to.expect(RDMA_CM_EVENT_ADDR_RESOLVED).id, moves);
  EXPECT_EQ(from.expect(RDMA_CM_EVENT_ADDR_RESOLVED).id, stays);
  EXPECT_TRUE(from.stays_quiet());
}

TEST(Migration, SwitchesBetweenTheTwoModes) {
  const Channel channel;
  const Id id = channel.new_id();
  must(rdma_migrate_id(id, nullptr));
  EXPECT_EQ(error_of(rdma_migrate_id(id, nullptr)), EINVAL);
  cause_event(id);
  ASSERT_NE(id->event, nullptr);
  EXPECT_EQ(id->event->event, RDMA_CM_EVENT_ADDR_RESOLVED);

  must(rdma_migrate_id(id, channel));
  EXPECT_EQ(id->event, nullptr);
  must(rdma_resolve_route(id, kTimeoutMs));
  channel.expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

TEST(Queues, ThatAreLeftOutAreSuppliedAndDestroyed) {
  const Channel channel;
  const Id id = channel.bound_id();
  id.create_qp();
  EXPECT_EQ(attributes_of(id->qp).qp_state, IBV_QPS_INIT);
  EXPECT_EQ(attributes_of(id->qp).qp_access_flags, 0U);
  EXPECT_EQ(id->qp->pd, id->pd);
  EXPECT_EQ(id->qp->send_cq, id->send_cq);
  EXPECT_EQ(id->qp->recv_cq, id->recv_cq);
  EXPECT_NE(id->send_cq, id->recv_cq);
  EXPECT_EQ(id->recv_cq->channel, id->recv_cq_channel);
  EXPECT_EQ(id->recv_cq->cq_context, static_cast<rdma_cm_id*>(id));

  ibv_qp_init_attr again = Id::small_qp(IBV_QPT_RC);
  EXPECT_EQ(error_of(rdma_create_qp(id, nullptr, &again)), EINVAL);
  rdma_destroy_qp(id);
  EXPECT_EQ(id->qp, nullptr);
  EXPECT_EQ(id->send_cq, nullptr);
  EXPECT_EQ(id->recv_cq_channel, nullptr);
}

TEST(Queues, ThatAreTheProgramsOwnAreUsedAndKept) {
  const Channel channel;
  const Id id = channel.id_on_device();
  ibv_pd* const pd = ibv_alloc_pd(id->verbs);
  ibv_cq* const cq = ibv_create_cq(id->verbs, 16, nullptr, nullptr, 0);
  ibv_qp_init_attr_ex attributes{.send_cq = cq,
                                 .recv_cq = cq,
                                 .cap = {4, 4, 1, 1},
                                 .qp_type = IBV_QPT_RC,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD,
                                 .pd = pd};
  must(rdma_create_qp_ex(id, &attributes));
  EXPECT_EQ(id->pd, pd);
  EXPECT_EQ(id->send_cq, nullptr);
  rdma_destroy_qp(id);
  EXPECT_EQ(ibv_destroy_cq(cq), 0);
  EXPECT_EQ(ibv_dealloc_pd(pd), 0);
}

TEST(Queues, LeaveNothingBehindWhenTheyFail) {
  const Channel channel;
  const Id id = channel.bound_id();
  ibv_qp_init_attr attributes = Id::small_qp(IBV_QPT_RC);
  attributes.cap.max_send_sge = 100'000;
  EXPECT_EQ(error_of(rdma_create_qp(id, nullptr, &attributes)), EINVAL);
  EXPECT_EQ(id->qp, nullptr);
  EXPECT_EQ(id->send_cq, nullptr);
  EXPECT_EQ(id->recv_cq_channel, nullptr);
}

TEST(Queues, ForDatagramsAreReadyAtOnce) {
  const Channel channel;
  const Id id = channel.bound_id(here(), RDMA_PS_UDP);
  id.create_qp();
  EXPECT_EQ(attributes_of(id->qp).qp_state, IBV_QPS_RTS);
  EXPECT_EQ(attributes_of(id->qp).qkey, RDMA_UDP_QKEY);
}

}  // namespace
}  // namespace anyverbs::test::cm
