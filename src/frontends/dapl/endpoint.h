// An endpoint: a queue pair, and the one connection that it has at a time.
#pragma once

#include <atomic>
#include <vector>

#include "common/connection.h"
#include "dispatcher.h"
#include "memory.h"
#include "shared_queue.h"

namespace anyverbs::dapl {

// What Linux's DAPL puts before a program's private data in a refusal, so that the peer can tell it
// from other refusals: DAPL's version and the provider's.
inline constexpr std::array kRefusalMark{std::byte{2}, std::byte{0}, std::byte{2}, std::byte{0}};

class Endpoint final : public Object, frontend::EventTarget {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_EP;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_EP;

  // Places in the request queue beyond the program's: one so that a binding, which may take two, is
  // never refused halfway, and one for a graceful disconnection.
  static constexpr DAT_COUNT kSpareRequests = 2;

  using Object::Object;

  // endpoint.cpp. Of a DAT_EP_PARAM, the handles and the attributes count.
  static DAT_EP_ATTR default_attributes(const Adapter& adapter);
  static DAT_RETURN create(Adapter& adapter, const DAT_EP_PARAM& wanted, DAT_EP_HANDLE& handle);
  DAT_RETURN modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& changes);
  DAT_RETURN reset();
  DAT_EP_STATE state() const;
  DAT_RETURN wrong_state() const;
  const Zone* zone() const { return parts_.zone; }
  DAT_COUNT pending_receives() const;
  bool has_pending_requests();
  void describe(DAT_EP_PARAM& param);

  // endpoint_connection.cpp
  DAT_RETURN connect(const frontend::Address& peer, DAT_TIMEOUT timeout, frontend::Bytes data);
  DAT_RETURN check_ready_to_accept(bool is_its_request) const;
  void accept(std::unique_ptr<frontend::Connection> request, frontend::Bytes data);
  DAT_RETURN disconnect(bool graceful);
  // For service points and their requests, which hold an endpoint that has no connection.
  void set_state(DAT_EP_STATE state) { state_ = state; }
  const frontend::Address& peer() const { return remote_; }
  void on_broken();

  // transfers.cpp. These do without Control, but for bind().
  DAT_RETURN receive(DAT_COUNT count, DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie);
  DAT_RETURN post(ibv_send_wr& request, DAT_DTOS operation, DAT_DTO_COOKIE cookie, int flags);
  DAT_RETURN bind(ibv_mw& window, const ibv_mw_bind_info& range, DAT_RMR_HANDLE rmr,
                  DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
  // False if the program is not to see it. Needs the dispatcher's mutex.
  bool complete(const ibv_wc& completion, DAT_EVENT& event);

 private:
  struct Parts {
    Zone* zone = nullptr;
    Dispatcher* receives = nullptr;
    Dispatcher* requests = nullptr;
    Dispatcher* connections = nullptr;
    SharedQueue* shared_queue = nullptr;

    std::array<Resource*, 5> all() const {
      return {zone, receives, requests, connections, shared_queue};
    }
  };

  // What a completion does not say of its request. A request's wr_id is its serial number.
  struct Request {
    DAT_DTO_COOKIE cookie;
    DAT_RMR_HANDLE window;
    DAT_SEG_LENGTH bytes;
    DAT_DTOS operation;
  };
  static constexpr DAT_DTOS kOwnRequest = DAT_DTO_LMR_INVALIDATE;

  static DAT_RETURN find_parts(const Adapter& adapter, const DAT_EP_PARAM& wanted, Parts& parts);
  DAT_RETURN configure(const Parts& parts, const DAT_EP_ATTR& attributes);
  void count_queues(int change) const;
  void absorb() const;
  void close() override;
  void on_async_event(ibv_event_type type) override;

  frontend::Terms terms() const;
  void on_news(frontend::Connection::News news);
  void on_replied();
  void on_refused();
  void tell(DAT_EVENT_NUMBER what, frontend::Bytes data = {});
  void end(DAT_EVENT_NUMBER why, frontend::Bytes data = {});
  void end_once_drained();

  // Calls `post` with the wr_id to use. The request may take up to `spare` of the spare places.
  template <class Post>
  DAT_RETURN record(const Request& request, bool is_signalled, DAT_COUNT spare, Post post);

  Parts parts_;
  bool holds_idle_dispatcher_ = false;
  DAT_EP_ATTR attributes_{};
  std::unique_ptr<frontend::QueuePair> pair_;  // Null while there is no zone.
  ibv_qp* receive_queue_ = nullptr;            // These two are null if they take no posts.
  ibv_qp* request_queue_ = nullptr;

  frontend::Mutex posting_;
  std::vector<Request> requests_;  // A ring, whose size is a power of two.
  std::uint64_t posted_ = 0;
  bool last_is_signalled_ = true;
  std::atomic<std::uint64_t> retired_{0};
  std::atomic<DAT_COUNT> pending_receives_{0};

  std::atomic<DAT_EP_STATE> state_{DAT_EP_STATE_UNCONNECTED};
  std::unique_ptr<frontend::Connection> connection_;
  std::unique_ptr<frontend::Watch> alarm_;
  frontend::Address local_;
  frontend::Address remote_;
  std::array<std::byte, UINT8_MAX> their_data_{};
};

}  // namespace anyverbs::dapl
