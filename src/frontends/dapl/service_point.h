// Service points, which listen, and the requests that they hear.
#pragma once

#include "common/connection.h"
#include "dispatcher.h"
#include "endpoint.h"

namespace anyverbs::dapl {

class ConnectionRequest final : public Object {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_CR;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_CR;

  ConnectionRequest(Adapter& adapter, std::unique_ptr<frontend::Connection> connection);
  // `is_ours` if the endpoint was made for this request, and so goes unless it is accepted.
  void reserve(Endpoint& endpoint, bool is_ours);

  void describe(DAT_CR_PARAM& param);
  // Each of these destroys the request, if it succeeds.
  DAT_RETURN accept(DAT_EP_HANDLE ep, frontend::Bytes data);
  DAT_RETURN reject(frontend::Bytes data);
  DAT_RETURN hand_off(DAT_CONN_QUAL qualifier);

 private:
  void close() override;

  std::unique_ptr<frontend::Connection> connection_;
  frontend::Address remote_;
  std::vector<std::byte> data_;
  Endpoint* endpoint_ = nullptr;
  bool owns_endpoint_ = false;
};

class ServicePoint : public Object {
 public:
  ServicePoint(Adapter& adapter, Dispatcher& dispatcher)
      : Object{adapter}, dispatcher_{dispatcher} {}

  // A qualifier of zero takes a free port.
  DAT_RETURN listen(const frontend::Address& host, DAT_CONN_QUAL qualifier);
  DAT_CONN_QUAL qualifier() const { return qualifier_; }
  bool can_hear() const { return listener_ && !dispatcher_.is_full(); }
  void hear(std::unique_ptr<frontend::Connection> connection);

 protected:
  // Gives the request its endpoint, if it is to have one.
  virtual bool prepare(ConnectionRequest& /*request*/) { return true; }
  void close() override { listener_.reset(); }

  Dispatcher& dispatcher_;
  frontend::Address address_;

 private:
  std::unique_ptr<frontend::Connection> listener_;
  DAT_CONN_QUAL qualifier_ = 0;
};

}  // namespace anyverbs::dapl
