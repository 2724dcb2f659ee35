#include "service_point.h"

#include <algorithm>

#include "adapter.h"

namespace anyverbs::dapl {
namespace {

constexpr DAT_COUNT kReplyDataBytes = 196;
constexpr DAT_COUNT kRefusalDataBytes = 148;  // All that a NetworkDirect reply holds, too.

class PublicPoint final : public ServicePoint {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_PSP;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_PSP;

  PublicPoint(Adapter& adapter, Dispatcher& dispatcher, DAT_PSP_FLAGS flags)
      : ServicePoint{adapter, dispatcher}, flags_{flags} {}
  void describe(DAT_PSP_PARAM& param) const {
    param = {adapter().handle(), qualifier(), dispatcher_.handle(), flags_};
  }

 private:
  bool prepare(ConnectionRequest& request) override {
    if (flags_ == DAT_PSP_CONSUMER_FLAG) return true;
    DAT_EP_HANDLE made = DAT_HANDLE_NULL;
    Endpoint::create(adapter(), {.ep_attr = Endpoint::default_attributes(adapter())}, made);
    if (made != DAT_HANDLE_NULL) request.reserve(*find<Endpoint>(made), true);
    return made != DAT_HANDLE_NULL;
  }

  DAT_PSP_FLAGS flags_;
};

class ReservedPoint final : public ServicePoint {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_RSP;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_RSP;

  using ServicePoint::ServicePoint;
  void reserve(Endpoint& endpoint) {
    depend_on(endpoint);
    endpoint.set_state(DAT_EP_STATE_RESERVED);
    endpoint_ = &endpoint;
    endpoint_handle_ = endpoint.handle();
  }
  void describe(DAT_RSP_PARAM& param) const {
    param = {adapter().handle(), qualifier(), dispatcher_.handle(), endpoint_handle_};
  }

 private:
  bool prepare(ConnectionRequest& request) override {
    Endpoint& endpoint = *endpoint_;
    close();
    request.reserve(endpoint, false);
    return true;
  }
  void close() override {
    ServicePoint::close();
    if (endpoint_ == nullptr) return;
    endpoint_->set_state(DAT_EP_STATE_UNCONNECTED);
    stop_depending_on(*std::exchange(endpoint_, nullptr));
  }

  Endpoint* endpoint_ = nullptr;
  DAT_EP_HANDLE endpoint_handle_ = DAT_HANDLE_NULL;
};

class CommonPoint final : public ServicePoint {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_CSP;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_CSP;

  CommonPoint(Adapter& adapter, Dispatcher& dispatcher, DAT_COMM comm)
      : ServicePoint{adapter, dispatcher}, comm_{comm} {}
  void describe(DAT_CSP_PARAM& param) {
    param = {adapter().handle(), &comm_, address_.native(), dispatcher_.handle()};
  }

 private:
  DAT_COMM comm_;
};

// `host` is the adapter's address unless it is given.
template <class Kind, class... Rest>
DAT_RETURN create_point(DAT_IA_HANDLE ia, const frontend::Address* host, DAT_CONN_QUAL qualifier,
                        DAT_EVD_HANDLE evd, DAT_HANDLE* handle, Rest... rest) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    Dispatcher* const dispatcher = Dispatcher::taking(DAT_EVD_CR_FLAG, adapter, evd);
    if (dispatcher == nullptr) return bad_handle(DAT_INVALID_HANDLE_EVD_CR);
    if (handle == nullptr) return bad_argument(5, "there is nowhere to put the handle");
    if (host != nullptr && !host->is_among(frontend::addresses_of(adapter.device().context()))) {
      return frontend::refuse(failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                              "the address is not one of the adapter's");
    }
    auto point = std::make_shared<Kind>(adapter, *dispatcher, rest...);
    if (const DAT_RETURN status = point->listen(host ? *host : adapter.address(), qualifier)) {
      return status;
    }
    adapter.adopt(point).depend_on(*dispatcher);
    *handle = point->handle();
    return DAT_SUCCESS;
  });
}

DAT_RETURN create_public_point(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                               DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  if (flags != DAT_PSP_CONSUMER_FLAG && flags != DAT_PSP_PROVIDER_FLAG) {
    return bad_argument(4, "the flags are unknown");
  }
  return create_point<PublicPoint>(ia, {}, qualifier, evd, psp, flags);
}

DAT_RETURN no_qualifier() { return bad_argument(2, "the qualifier is zero"); }

}  // namespace

DAT_RETURN ServicePoint::listen(const frontend::Address& host, DAT_CONN_QUAL qualifier) {
  int error = adapter().create_connection(listener_);
  if (error == 0) error = listener_->bind(host.with_port(port_of(qualifier)));
  if (error == 0) {
    error = listener_->listen(0, [this](auto connection) { hear(std::move(connection)); });
  }
  if (error != 0) return status_of(error);
  address_ = listener_->local();
  qualifier_ = qualifier != 0 ? qualifier : address_.port();
  return DAT_SUCCESS;
}

// The dispatcher's length is the backlog.
void ServicePoint::hear(std::unique_ptr<frontend::Connection> connection) {
  if (!can_hear()) return log(LogLevel::kWarn, "a request was refused: its dispatcher is full");
  ConnectionRequest& request =
      adapter().adopt(std::make_shared<ConnectionRequest>(adapter(), std::move(connection)));
  if (!prepare(request)) return request.destroy();
  dispatcher_.post(DAT_CONNECTION_REQUEST_EVENT,
                   {.cr_arrival_event_data = {
                        {handle()}, adapter().address().native(), qualifier_, request.handle()}});
}

ConnectionRequest::ConnectionRequest(Adapter& adapter,
                                     std::unique_ptr<frontend::Connection> connection)
    : Object{adapter},
      connection_{std::move(connection)},
      remote_{connection_->remote()},
      data_{connection_->their_data()} {}

void ConnectionRequest::reserve(Endpoint& endpoint, bool is_ours) {
  depend_on(endpoint);
  endpoint.set_state(is_ours ? DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING
                             : DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
  endpoint_ = &endpoint;
  owns_endpoint_ = is_ours;
}

void ConnectionRequest::close() {
  connection_.reset();
  if (endpoint_ == nullptr) return;
  stop_depending_on(*endpoint_);
  endpoint_->set_state(DAT_EP_STATE_UNCONNECTED);
  if (owns_endpoint_) endpoint_->destroy();
}

void ConnectionRequest::describe(DAT_CR_PARAM& param) {
  param = {remote_.native(), remote_.port(), static_cast<DAT_COUNT>(data_.size()), data_.data(),
           endpoint_ != nullptr ? endpoint_->handle() : DAT_HANDLE_NULL};
}

DAT_RETURN ConnectionRequest::accept(DAT_EP_HANDLE ep, frontend::Bytes data) {
  Endpoint* const endpoint = ep == DAT_HANDLE_NULL ? endpoint_ : object_of<Endpoint>(adapter(), ep);
  if (endpoint == nullptr) return bad_handle(DAT_INVALID_HANDLE_EP);
  if (endpoint_ != nullptr && endpoint != endpoint_) {
    return bad_argument(2, "the request has an endpoint of its own");
  }
  if (const DAT_RETURN status = endpoint->check_ready_to_accept(endpoint_ != nullptr))
    return status;
  endpoint_ = nullptr;
  endpoint->accept(std::move(connection_), data);
  destroy();
  return DAT_SUCCESS;
}

// A peer that has given up needs no answer.
DAT_RETURN ConnectionRequest::reject(frontend::Bytes data) {
  std::vector<std::byte> marked(kRefusalMark.size() + data.size());
  std::ranges::copy(data, std::ranges::copy(kRefusalMark, marked.begin()).out);
  connection_->reject(marked);
  destroy();
  return DAT_SUCCESS;
}

DAT_RETURN ConnectionRequest::hand_off(DAT_CONN_QUAL qualifier) {
  for (void* const each : adapter().dependent_handles()) {
    auto* const point = dynamic_cast<ServicePoint*>(find_any(each));
    if (point == nullptr || point->qualifier() != qualifier || !point->can_hear()) continue;
    std::unique_ptr<frontend::Connection> connection = std::move(connection_);
    destroy();
    point->hear(std::move(connection));
    return DAT_SUCCESS;
  }
  return bad_argument(2, "no service point of the adapter can take a request for that qualifier");
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return qualifier != 0 ? create_public_point(ia, qualifier, evd, flags, psp) : no_qualifier();
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* chosen, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  if (chosen == nullptr) return bad_argument(2, "there is nowhere to put the qualifier");
  const DAT_RETURN status = create_public_point(ia, 0, evd, flags, psp);
  if (status == DAT_SUCCESS) *chosen = Resource::find<PublicPoint>(*psp)->qualifier();
  return DAT_GET_TYPE(status) == DAT_CONN_QUAL_IN_USE ? failure(DAT_CONN_QUAL_UNAVAILABLE) : status;
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param) {
  return query<PublicPoint>(psp, mask, DAT_PSP_FIELD_ALL, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp) {
  return free_unused<PublicPoint>(psp, DAT_NO_SUBTYPE);
}

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    if (qualifier == 0) return no_qualifier();
    auto* const endpoint = object_of<Endpoint>(adapter, ep);
    if (endpoint == nullptr) return bad_handle(DAT_INVALID_HANDLE_EP);
    if (endpoint->state() > DAT_EP_STATE_UNCONFIGURED_UNCONNECTED) return endpoint->wrong_state();
    const DAT_RETURN status = create_point<ReservedPoint>(ia, {}, qualifier, evd, rsp);
    if (status == DAT_SUCCESS) Resource::find<ReservedPoint>(*rsp)->reserve(*endpoint);
    return status;
  });
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param) {
  return query<ReservedPoint>(rsp, mask, DAT_RSP_FIELD_ALL, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp) {
  return free_unused<ReservedPoint>(rsp, DAT_NO_SUBTYPE);
}

DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                          DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp) {
  using anyverbs::frontend::Address;
  if (comm == nullptr || comm->type != SOCK_STREAM ||
      (comm->protocol != 0 && comm->protocol != IPPROTO_TCP)) {
    return anyverbs::frontend::refuse(failure(DAT_COMM_NOT_SUPPORTED), "the ports are TCP's");
  }
  const std::optional<Address> wanted = Address::from(address, sizeof(sockaddr_in6));
  if (!wanted) return bad_argument(3, "the address is neither IPv4 nor IPv6");
  return create_point<CommonPoint>(ia, wanted->is_wildcard() ? nullptr : &*wanted, wanted->port(),
                                   evd, csp, *comm);
}

DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* param) {
  return query<CommonPoint>(csp, mask, DAT_CSP_FIELD_ALL, param);
}

DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp) {
  return free_unused<CommonPoint>(csp, DAT_NO_SUBTYPE);
}

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param) {
  return query<ConnectionRequest>(cr, mask, DAT_CR_FIELD_ALL, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT data_size,
                         const void* data) {
  return with<ConnectionRequest>(cr, [&](ConnectionRequest& request) {
    const DAT_COUNT room =
        request.adapter().device().is_soft() ? kReplyDataBytes : kRefusalDataBytes;
    const DAT_RETURN status = check_private_data(3, data_size, data, room);
    return status != 0 ? status : request.accept(ep, anyverbs::frontend::bytes_at(data, data_size));
  });
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT data_size, const void* data) {
  return with<ConnectionRequest>(cr, [&](ConnectionRequest& request) {
    const DAT_RETURN status =
        check_private_data(2, data_size, data, kRefusalDataBytes - kRefusalMark.size());
    return status != 0 ? status : request.reject(anyverbs::frontend::bytes_at(data, data_size));
  });
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) {
  return with<ConnectionRequest>(
      cr, [&](ConnectionRequest& request) { return request.hand_off(qualifier); });
}
