#include "connect_endpoint.h"

namespace anyverbs::winverbs {
namespace {

constexpr UINT8 kMostRetries = 7;

frontend::Terms terms_of(const WV_CONNECT_PARAM& offer) {
  return {saturate<std::uint8_t>(offer.ResponderResources),
          saturate<std::uint8_t>(offer.InitiatorDepth), std::min(offer.RetryCount, kMostRetries),
          std::min(offer.RnrRetryCount, kMostRetries)};
}

frontend::Bytes data_of(const WV_CONNECT_PARAM& offer) {
  return frontend::bytes_at(offer.Data, offer.DataLength);
}

HRESULT foreign_pair() { return refuse(WV_INVALID_HANDLE, "that is no connect queue pair"); }

HRESULT other_device() {
  return refuse(WV_INVALID_PARAMETER_MIX, "the queue pair is not on the endpoint's device");
}

}  // namespace

// A card and a soft device may have the same address, and a bind cannot know which is meant.
HRESULT ConnectEndpoint::move_to(const frontend::Device& device) {
  if (!connection_) return open(device.is_soft(), {});
  const NET64 present = connection_->device_guid();
  if (present == device.guid()) return WV_SUCCESS;
  if (device.is_soft()) return open(true, connection_->local());
  return present == 0 ? WV_SUCCESS : other_device();
}

HRESULT ConnectEndpoint::Connect(IWVConnectQueuePair* pair, const SOCKADDR* peer,
                                 WV_CONNECT_PARAM* offer, OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    auto* const own = ours<ConnectQueuePair>(pair);
    const std::optional<Address> remote = address_at(peer);
    if (own == nullptr) return foreign_pair();
    if (!remote) return bad_address();
    if (offer == nullptr) return null_argument();
    if (offer->DataLength > kDataBytes) return too_much_data();
    if (!is_unused()) return wrong_state();

    const frontend::Device& device = own->domain().device();
    if (const HRESULT status = move_to(device); status != WV_SUCCESS) return status;
    connecting_.reserve();
    if (const int error = connection_->connect(device.address_toward(*remote), *remote,
                                               &own->core(), terms_of(*offer), data_of(*offer))) {
      return status_of(error);
    }
    pair_ = hold(*own);
    return connecting_.add(pending);
  });
}

HRESULT ConnectEndpoint::confirm(const ConnectQueuePair* pair) {
  if (pair != nullptr && pair != pair_.get()) {
    return refuse(WV_INVALID_PARAMETER_MIX, "Connect was given another queue pair");
  }
  const int error = connection_->confirm(pair_->core(), {});
  was_connected_ = error == 0;
  return status_of(error);
}

HRESULT ConnectEndpoint::Accept(IWVConnectQueuePair* pair, WV_CONNECT_PARAM* offer,
                                OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    auto* const own = ours<ConnectQueuePair>(pair);
    if (own == nullptr && pair != nullptr) return foreign_pair();
    if (state() == State::kReplied) return confirm(own);
    if (own == nullptr) return foreign_pair();
    if (offer == nullptr) return null_argument();
    if (offer->DataLength > kDataBytes) return too_much_data();
    if (state() != State::kRequested) return wrong_state();
    if (connection_->device_guid() != own->domain().device().guid()) return other_device();

    connecting_.reserve();
    if (const int error = connection_->accept(own->core(), terms_of(*offer), {}, data_of(*offer))) {
      return status_of(error);
    }
    pair_ = hold(*own);
    return connecting_.add(pending);
  });
}

HRESULT ConnectEndpoint::Disconnect(OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    if (!was_connected_) return wrong_state();
    disconnecting_.reserve();
    connection_->disconnect();
    if (state() == State::kDisconnecting) return disconnecting_.add(pending);
    on_news(News::kDisconnected);
    return WV_SUCCESS;
  });
}

HRESULT ConnectEndpoint::NotifyDisconnect(OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    if (!was_connected_) return wrong_state();
    const bool has_ended = state() == State::kPeerLeft || state() == State::kOver;
    return has_ended ? WV_SUCCESS : watching_.add(pending);
  });
}

HRESULT ConnectEndpoint::Query(WV_CONNECT_ATTRIBUTES* attributes) {
  if (attributes == nullptr) return null_argument();
  return controlled([&] {
    describe(*attributes);
    if (!connection_) return WV_SUCCESS;
    const frontend::Terms& theirs = connection_->their_terms();
    attributes->Param.ResponderResources = theirs.responder_resources;
    attributes->Param.InitiatorDepth = theirs.initiator_depth;
    attributes->Param.RetryCount = theirs.retry_count;
    attributes->Param.RnrRetryCount = theirs.rnr_retry_count;
    return WV_SUCCESS;
  });
}

void ConnectEndpoint::on_news(News news) {
  if (news == News::kDelayed) return;
  if (news == News::kReplied || news == News::kRefused) keep_their_data();
  if (news == News::kEstablished) was_connected_ = true;
  if (news == News::kDisconnected) pair_->core().flush();
  const HRESULT status = status_of_news(news);
  connecting_.complete(*file(), status);
  watching_.complete(*file(), status);
  disconnecting_.complete(*file(), status);
}

void ConnectEndpoint::cancel() {
  cancel_hand_overs();
  if (state() == State::kConnecting) {
    drop_connections();
    pair_.reset();
  }
  connecting_.complete(*file(), WV_CANCELLED);
  watching_.complete(*file(), WV_CANCELLED);
  disconnecting_.complete(*file(), WV_CANCELLED);
}

}  // namespace anyverbs::winverbs
