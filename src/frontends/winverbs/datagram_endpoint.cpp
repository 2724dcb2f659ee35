#include "datagram_endpoint.h"

namespace anyverbs::winverbs {

HRESULT DatagramEndpoint::Lookup(const SOCKADDR* peer, const VOID* data, SIZE_T bytes,
                                 OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    const std::optional<Address> remote = address_at(peer);
    if (!remote) return bad_address();
    if (data == nullptr && bytes != 0) return null_argument();
    if (bytes > kDataBytes) return too_much_data();
    if (!is_unused() || !joining_.empty()) return wrong_state();
    if (const HRESULT status = connection_ ? WV_SUCCESS : open(false, {}); status != WV_SUCCESS) {
      return status;
    }
    looking_.reserve();
    const int error =
        connection_->connect({}, *remote, nullptr, {}, frontend::bytes_at(data, bytes));
    return error == 0 ? looking_.add(pending) : status_of(error);
  });
}

HRESULT DatagramEndpoint::Accept(WV_DATAGRAM_PARAM* answer, OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED&) {
    if (answer == nullptr) return null_argument();
    if (answer->DataLength > kDataBytes) return too_much_data();
    if (state() != State::kRequested) return wrong_state();
    return status_of(connection_->answer(turn(answer->Qpn), turn(answer->Qkey),
                                         frontend::bytes_at(answer->Data, answer->DataLength)));
  });
}

HRESULT DatagramEndpoint::JoinMulticast(const SOCKADDR* group, OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    const std::optional<Address> address = address_at(group);
    if (!address) return bad_address();
    if (!connection_ || !is_unused()) return wrong_state();
    joining_.push_back({*address, &pending});
    const int error = connection_->join(*address);
    if (error == 0) return OverlappedFile::begin(pending);
    joining_.pop_back();
    return status_of(error);
  });
}

HRESULT DatagramEndpoint::LeaveMulticast(const SOCKADDR* group, OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED&) {
    const std::optional<Address> address = address_at(group);
    if (!address) return bad_address();
    if (!connection_) return wrong_state();
    const auto is_for_group = [&](const Join& each) { return each.group.same_host(*address); };
    if (std::ranges::any_of(joining_, is_for_group)) {
      return refuse(WV_DEVICE_BUSY, "the group is still being joined");
    }
    return status_of(connection_->leave(*address));
  });
}

HRESULT DatagramEndpoint::Query(WV_DATAGRAM_ATTRIBUTES* attributes) {
  if (attributes == nullptr) return null_argument();
  return controlled([&] {
    describe(*attributes);
    if (!connection_ || connection_->datagram_peer().ah_attr.is_global == 0) return WV_SUCCESS;
    const rdma_ud_param& peer = connection_->datagram_peer();
    const ibv_global_route& route = peer.ah_attr.grh;
    attributes->Param.AddressVector = vector_of({.lid = frontend::Device::lid_of(route.dgid),
                                                 .gid = route.dgid,
                                                 .source = connection_->local().gid(),
                                                 .flow_label = route.flow_label,
                                                 .hop_limit = route.hop_limit,
                                                 .traffic_class = route.traffic_class});
    attributes->Param.Qpn = turn(peer.qp_num);
    attributes->Param.Qkey = turn(peer.qkey);
    return WV_SUCCESS;
  });
}

void DatagramEndpoint::on_news(News news) {
  if (news == News::kDelayed) return;
  if (news != News::kJoined && news != News::kNotJoined) {
    keep_their_data();
    looking_.complete(*file(), status_of_news(news));
  } else if (!joining_.empty()) {
    file()->complete(*joining_.front().request, status_of_news(news));
    joining_.pop_front();
  }
}

void DatagramEndpoint::cancel() {
  cancel_hand_overs();
  for (; !joining_.empty(); joining_.pop_front()) {
    connection_->leave(joining_.front().group);
    file()->complete(*joining_.front().request, WV_CANCELLED);
  }
  if (state() == State::kConnecting) drop_connections();
  looking_.complete(*file(), WV_CANCELLED);
}

}  // namespace anyverbs::winverbs
