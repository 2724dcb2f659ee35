#pragma once

#include <string>
#include <vector>

#include "common/connection.h"
#include "object.h"
#include "registry.h"

namespace anyverbs::dapl {

class Dispatcher;

// The most private data that a request holds, and so the most that DAPL promises.
inline constexpr DAT_COUNT kRequestDataBytes = 56;

// Every other object depends on its adapter.
class Adapter final : public Object {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_IA;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_IA;

  Adapter(std::string name, Opened opened);
  DAT_RETURN start(DAT_COUNT async_length, bool wants_dispatcher);

  frontend::Device& device() const { return *device_; }
  frontend::Address& address() { return address_; }
  bool has_atomics() const { return device_->limits().atomic_cap != IBV_ATOMIC_NONE; }
  int create_connection(std::unique_ptr<frontend::Connection>& created) const {
    return frontend::Connection::create({.soft_only = device_->is_soft()}, created);
  }

  template <class Kind>
  Kind& adopt(std::shared_ptr<Kind> object) {
    Kind& published = publish(std::move(object));
    published.depend_on(*this);
    return published;
  }
  // Whether the program has made anything on it that is still there.
  bool has_objects() const;

  DAT_EVD_HANDLE async_dispatcher() const { return async_dispatcher_; }
  void offer_async_dispatcher(DAT_EVD_HANDLE handle);
  void report(DAT_EVENT_NUMBER what, DAT_HANDLE subject, DAT_COUNT reason);
  // For the queues of endpoints that have no dispatcher. Null if there is no room.
  Dispatcher* idle_dispatcher();

  void describe(DAT_IA_ATTR& attributes);
  void describe(DAT_PROVIDER_ATTR& attributes);

 private:
  void close() override { device_.reset(); }

  std::string name_;
  std::shared_ptr<frontend::Device> device_;
  frontend::Address address_;
  std::vector<DAT_NAMED_ATTR> extensions_;
  DAT_EVD_HANDLE async_dispatcher_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE own_async_dispatcher_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE idle_dispatcher_ = DAT_HANDLE_NULL;
};

// The port that Linux's DAPL uses for a connection qualifier.
inline std::uint16_t port_of(DAT_CONN_QUAL qualifier) {
  constexpr DAT_CONN_QUAL kFolded = 32001;
  return qualifier <= UINT16_MAX ? qualifier : UINT16_MAX - kFolded + qualifier % kFolded;
}

// `position` is that of the size among the call's arguments.
DAT_RETURN check_private_data(int position, DAT_COUNT size, const void* data, DAT_COUNT most);

}  // namespace anyverbs::dapl
