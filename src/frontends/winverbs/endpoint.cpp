#include "endpoint.h"

#include <cstring>

namespace anyverbs::winverbs {
namespace {

constexpr std::size_t kLongestBacklog = 1024;

bool was_given_up(const std::unique_ptr<Connection>& request) {
  return request->state() != Connection::State::kRequested;
}

}  // namespace

HRESULT Endpoint::wrong_state() {
  return refuse(WV_CONNECTION_INVALID, "the endpoint's state does not allow this call");
}

HRESULT Endpoint::too_much_data() {
  return refuse(WV_BUFFER_OVERFLOW, "there is room for 56 bytes of private data");
}

HRESULT Endpoint::status_of_news(News news) {
  switch (news) {
    case News::kRefused: return WV_CONNECTION_REFUSED;
    case News::kNoRoute: return WV_HOST_UNREACHABLE;
    case News::kNoAnswer: return WV_IO_TIMEOUT;
    case News::kFailed: return WV_CONNECTION_ABORTED;
    case News::kNotJoined: return WV_UNSUCCESSFUL;
    default: return WV_SUCCESS;
  }
}

WV_SOCKADDR Endpoint::plain(const Address& address) {
  WV_SOCKADDR copy{.Sin6 = {}};
  std::memcpy(&copy, address.native(), address.bytes());
  return copy;
}

// Packets are routed by IP address, so a path record has nothing to add.
HRESULT Endpoint::modify(DWORD option) {
  if (option == WV_EP_OPTION_ROUTE) return WV_SUCCESS;
  return refuse(WV_INVALID_PARAMETER_1, "the only option is WV_EP_OPTION_ROUTE");
}

void Endpoint::adopt(std::unique_ptr<Connection> connection) {
  connection_ = std::move(connection);
  connection_->on_news([this](News news) { on_news(news); });
  keep_their_data();
}

void Endpoint::keep_their_data() {
  const std::vector<std::byte>& data = connection_->their_data();
  their_bytes_ = std::min(data.size(), kDataBytes);
  their_data_ = {};
  if (their_bytes_ != 0) std::memcpy(their_data_.data(), data.data(), their_bytes_);
}

HRESULT Endpoint::open(bool soft_only, const std::optional<Address>& local) {
  std::unique_ptr<Connection> made;
  int error = Connection::create({.space = space_, .soft_only = soft_only}, made);
  if (error != 0) return status_of(error);
  connection_.reset();  // It may have the port.
  if (local) error = made->bind(*local);
  if (error == 0) adopt(std::move(made));
  return error == ENODEV ? WV_INVALID_ADDRESS : status_of(error);
}

HRESULT Endpoint::bind(const SOCKADDR* address) {
  const std::optional<Address> local = address_at(address);
  if (!local) return bad_address();
  if (connection_ || !is_unused()) return wrong_state();
  const HRESULT status = open(false, local);
  if (status != WV_SUCCESS || local->is_wildcard() || connection_->device_guid() != 0)
    return status;
  if (const std::shared_ptr<frontend::Device> device = frontend::Device::open(*local)) {
    loopback_device_ = device->guid();
    return WV_SUCCESS;
  }
  connection_.reset();
  return refuse(WV_INVALID_ADDRESS, "no device has this address");
}

HRESULT Endpoint::listen(SIZE_T backlog) {
  if (!connection_ || !is_unused()) return wrong_state();
  backlog_ = backlog != 0 ? std::min(backlog, kLongestBacklog) : kLongestBacklog;
  // The backlog counts only those requests for which no GetRequest waits.
  return status_of(connection_->listen(
      kLongestBacklog, [this](std::unique_ptr<Connection> each) { on_request(std::move(each)); }));
}

HRESULT Endpoint::reject(const void* data, SIZE_T bytes) {
  if (data == nullptr && bytes != 0) return null_argument();
  if (bytes > kDataBytes) return too_much_data();
  if (state() != State::kRequested && state() != State::kReplied) return wrong_state();
  return status_of(connection_->reject(frontend::bytes_at(data, bytes)));
}

HRESULT Endpoint::get_request(Endpoint* taker, OVERLAPPED& pending) {
  if (taker == nullptr) return refuse(WV_INVALID_HANDLE, "the taker is no endpoint of this kind");
  if (state() != State::kListening || !taker->is_unused()) return wrong_state();
  takers_.push_back({taker, &pending});
  taker->listener_ = this;
  OverlappedFile::begin(pending);
  hand_over();
  return WV_PENDING;
}

void Endpoint::on_request(std::unique_ptr<Connection> request) {
  std::erase_if(requests_, was_given_up);
  if (requests_.size() == backlog_) {
    return log(LogLevel::kWarn, "a request was refused: the listener's backlog is full");
  }
  requests_.push_back(std::move(request));
  hand_over();
}

void Endpoint::hand_over() {
  std::erase_if(requests_, was_given_up);
  for (; !requests_.empty() && !takers_.empty(); requests_.pop_front()) {
    takers_.front().endpoint->adopt(std::move(requests_.front()));
    finish(takers_.begin(), WV_SUCCESS);
  }
}

void Endpoint::finish(const std::deque<Taker>::iterator& taker, HRESULT status) {
  taker->endpoint->listener_ = nullptr;
  own_file_.complete(*taker->request, status);
  takers_.erase(taker);
}

void Endpoint::cancel_hand_overs() {
  while (!takers_.empty()) finish(takers_.begin(), WV_CANCELLED);
  if (listener_ == nullptr) return;
  listener_->finish(std::ranges::find(listener_->takers_, this, &Taker::endpoint), WV_CANCELLED);
}

void Endpoint::drop_connections() {
  loopback_device_ = 0;
  requests_.clear();
  connection_.reset();
}

}  // namespace anyverbs::winverbs
