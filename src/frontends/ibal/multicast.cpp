// A queue pair's membership of a group. Groups are those of IP, so nobody need create one.
#include <algorithm>
#include <random>

#include "pair.h"

namespace anyverbs::ibal {
namespace {

struct Member final : Object {
  static constexpr Kind kKind = Kind::kMember;
  static constexpr Status kBadHandle = IB_INVALID_MCAST_HANDLE;

  // The queue pair is attached once, however often it has joined.
  void close() override {
    const auto shares = [this](const Member* other) {
      return other != this && other->is_attached && std::ranges::equal(other->group.raw, group.raw);
    };
    if (is_attached && std::ranges::none_of(pair->dependents<Member>(), shares))
      ibv_detach_mcast(pair->queues.verbs(), &group, 0);
  }

  Pair* pair = nullptr;
  ibv_gid group{};
  bool is_attached = false;
};

// Of 239.0.0.0/8, which is for use within an organisation.
ibv_gid new_group() {
  std::random_device source;
  const auto byte = [&] { return static_cast<std::uint8_t>(source()); };
  return {.raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 239,
                  static_cast<std::uint8_t>(byte() % 254 + 1), byte(), byte()}};
}

ib_member_rec_t completed(ib_member_rec_t record, const ibv_gid& group, const Address& source,
                          const Device& device) {
  constexpr std::uint8_t kExactly = IB_PATH_SELECTOR_EXACTLY << 6;
  constexpr unsigned kMulticastLids = IB_LID_MCAST_END_HO - IB_LID_MCAST_START_HO + 1;
  record.mgid = from_verbs(group);
  record.port_gid = from_verbs(source.gid());
  record.mlid = cl_hton16(
      static_cast<std::uint16_t>(IB_LID_MCAST_START_HO + Device::lid_of(group) % kMulticastLids));
  record.mtu = kExactly | device.port().active_mtu;
  record.rate = kExactly | IB_PATH_RECORD_RATE_10_GBS;
  record.pkey = IB_DEFAULT_PKEY;
  return record;
}

// `tell` gets what calls the program back.
Status join(Pair& pair, const ib_mcast_req_t& request, ib_mcast_handle_t* created,
            std::function<void()>& tell) {
  if (!pair.is_datagram()) return refuse(IB_INVALID_SERVICE_TYPE, "only UD can join a group");
  if (request.pfn_mcast_cb == nullptr) return refuse_null();
  const ib_member_rec_t& wanted = request.member_rec;
  const auto member = std::make_shared<Member>();
  member->pair = &pair;
  member->group = request.create && is_zero(wanted.mgid) ? new_group() : to_verbs(wanted.mgid);
  const Address group = Address::from(member->group, 0);
  const std::optional<Address> source = pair.device().address_toward(group);
  if (!group.is_multicast() || !source)
    return refuse(IB_INVALID_GID, "the MGID is not an IP group of a family that the port has");
  if (ib_member_get_state(wanted.scope_state) != IB_MC_REC_STATE_SEND_ONLY_NON_MEMBER) {
    if (const int error = ibv_attach_mcast(pair.queues.verbs(), &member->group, 0))
      return fail(error, "join a group");
    member->is_attached = true;
  }
  Object::adopt(pair, member, request.mcast_context);
  ib_mcast_rec_t news{.mcast_context = request.mcast_context,
                      .h_mcast = member->as<ib_mcast_handle_t>()};
  if (created != nullptr) *created = news.h_mcast;
  tell = [callback = request.pfn_mcast_cb, news,
          record = completed(wanted, member->group, *source, pair.device())]() mutable {
    news.p_member_rec = &record;
    callback(&news);
  };
  if ((request.flags & IB_FLAGS_SYNC) == 0) member->call_back(std::exchange(tell, nullptr));
  return IB_SUCCESS;
}

}  // namespace
}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_join_mcast(ib_qp_handle_t qp, const ib_mcast_req_t* request, ib_mcast_handle_t* created) {
  std::function<void()> tell;
  const Status status =
      with<Pair>(qp, {request}, [&](Pair& pair) { return join(pair, *request, created, tell); });
  if (tell) tell();
  return status;
}

Status ib_leave_mcast(ib_mcast_handle_t mcast, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<Member>(mcast, on_destroyed);
}
