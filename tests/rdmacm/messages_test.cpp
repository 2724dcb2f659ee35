// AnyVerbs' extension: the connection manager's messages, with the fields that rdma_cm leaves out.
#include <anyverbs/soft.h>

#include "ends.h"

namespace anyverbs::test::cm {
namespace {

// The length of each message's private data.
constexpr std::size_t kRtuBytes = 224;
constexpr std::size_t kMraBytes = 222;
constexpr std::size_t kRejBytes = 148;
constexpr std::size_t kDreqBytes = 220;
constexpr std::size_t kDrepBytes = 224;
constexpr std::size_t kSidrRepBytes = 136;

// Returns errno, or 0.
int send_message(rdma_cm_id* id, anyverbs_cm_message message, const std::string& text = "") {
  message.private_data = text.data();
  message.private_data_len = static_cast<std::uint8_t>(text.size());
  return error_of(IF_EXPORTED(anyverbs_cm_send)(id, &message));
}

bool is_on_a_soft_device(rdma_cm_id* id) {
  return std::string_view{id->verbs->device->name}.starts_with("av_");
}

template <rdma_port_space kSpace>
class SoftEnds : public Ends<kSpace> {
 protected:
  void SetUp() override {
    if (!is_on_a_soft_device(this->client)) GTEST_SKIP() << "only a soft device has whole messages";
  }
};

class WholeMessages : public SoftEnds<RDMA_PS_TCP> {
 protected:
  // The server's id inherits the option.
  void ask_for_them() {
    int on = 1;
    for (const Id* const id : {&listener, &client}) {
      must(rdma_set_option(*id, ANYVERBS_OPTION, ANYVERBS_OPTION_WHOLE_MESSAGES, &on, sizeof on));
    }
  }
};

TEST_F(WholeMessages, AnRtuCarriesPrivateData) {
  ask_for_them();
  // An id that has a queue pair sends its own RTU.
  const Id caller = active.new_id();
  active.route(caller, listener.local());
  rdma_conn_param terms{.qp_num = client->qp->qp_num};
  must(rdma_connect(caller, &terms));
  const Id callee = passive.accept_next();
  active.expect(RDMA_CM_EVENT_CONNECT_RESPONSE);

  const std::string text(kRtuBytes, 'u');
  EXPECT_EQ(send_message(caller, {ANYVERBS_CM_RTU}, text + "!"), EINVAL);
  ASSERT_EQ(send_message(caller, {ANYVERBS_CM_RTU}, text), 0);
  EXPECT_EQ(passive.expect(RDMA_CM_EVENT_ESTABLISHED).data, text);
}

TEST_F(WholeMessages, AnMraComesAsAUserEvent) {
  ask_for_them();
  request();
  ASSERT_EQ(send_message(server, {ANYVERBS_CM_MRA, 22}, "wait"), 0);
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_USER).data, Text::padded("wait", kMraBytes));
  accept();
}

TEST_F(WholeMessages, ARejHasTheProgramsReason) {
  constexpr int kInvalidMtu = 26;
  request();
  ASSERT_EQ(send_message(server, {ANYVERBS_CM_REJ, kInvalidMtu}, "no"), 0);
  const Seen seen = active.expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(seen.status, kInvalidMtu);
  EXPECT_EQ(seen.data, Text::padded("no", kRejBytes));
}

TEST_F(WholeMessages, ADreqAndItsDrepCarryPrivateDataAndTouchNoQueuePair) {
  ask_for_them();
  establish();
  ASSERT_EQ(send_message(client, {ANYVERBS_CM_DISCONNECT}, "bye"), 0);
  EXPECT_EQ(passive.expect(RDMA_CM_EVENT_DISCONNECTED).data, Text::padded("bye", kDreqBytes));
  ASSERT_EQ(send_message(server, {ANYVERBS_CM_DISCONNECT}, "so long"), 0);
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_DISCONNECTED).data, Text::padded("so long", kDrepBytes));
  EXPECT_EQ(attributes_of(client->qp).qp_state, IBV_QPS_RTS);
}

TEST_F(WholeMessages, AreNotShownToAnIdThatDidNotAsk) {
  request();
  ASSERT_EQ(send_message(server, {ANYVERBS_CM_MRA, 22}, "wait"), 0);
  accept();  // The client's next event is ESTABLISHED.
  ASSERT_EQ(send_message(client, {ANYVERBS_CM_DISCONNECT}, "bye"), 0);
  EXPECT_EQ(passive.expect(RDMA_CM_EVENT_DISCONNECTED).data, "");
}

TEST_F(WholeMessages, AreRefusedWhenNotDueOrMalformed) {
  EXPECT_EQ(send_message(active.new_id(), {ANYVERBS_CM_RTU}), EINVAL);
  EXPECT_EQ(send_message(client, {ANYVERBS_CM_DISCONNECT}), EINVAL);
  request();
  EXPECT_EQ(error_of(IF_EXPORTED(anyverbs_cm_send)(server, nullptr)), EINVAL);
  EXPECT_EQ(send_message(server, {ANYVERBS_CM_RTU}), EINVAL);
  EXPECT_EQ(send_message(server, {ANYVERBS_CM_SIDR_REP}), EINVAL);
  EXPECT_EQ(send_message(server, {ANYVERBS_CM_MRA, 32}), EINVAL);
  EXPECT_EQ(send_message(server, {ANYVERBS_CM_MRA, 256}), EINVAL);
  EXPECT_EQ(send_message(server, {ANYVERBS_CM_REJ}, std::string(kRejBytes + 1, 'x')), EINVAL);
  accept();
  EXPECT_EQ(send_message(server, {ANYVERBS_CM_REJ}), EINVAL);
}

using WholeLookups = SoftEnds<RDMA_PS_UDP>;

TEST_F(WholeLookups, AreAnsweredWithTheProgramsKey) {
  request();
  EXPECT_EQ(send_message(server, {ANYVERBS_CM_REJ}), EINVAL);
  ASSERT_EQ(send_message(server, {ANYVERBS_CM_SIDR_REP, 0, 77, 0x1234}, "here"), 0);
  const Seen found = active.expect(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(found.param.ud.qp_num, 77U);
  EXPECT_EQ(found.param.ud.qkey, 0x1234U);
  EXPECT_EQ(found.data, Text::padded("here", kSidrRepBytes));
}

TEST(WholeMessagesElsewhere, AreUnsupported) {
  if (IF_EXPORTED(anyverbs_cm_send) == nullptr) GTEST_SKIP() << "the library is not AnyVerbs";
  const Channel channel;
  const Id id = channel.id_on_device();
  if (is_on_a_soft_device(id)) GTEST_SKIP() << "the device is a soft one";
  EXPECT_EQ(send_message(id, {ANYVERBS_CM_RTU}), EOPNOTSUPP);
}

}  // namespace
}  // namespace anyverbs::test::cm
