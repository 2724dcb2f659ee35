#pragma once

#include <array>
#include <deque>

#include "addresses.h"
#include "common/connection.h"

namespace anyverbs::winverbs {

using frontend::Connection;

// What both kinds of endpoint are. Use it under Control.
class Endpoint {
 public:
  Endpoint(OverlappedFile& file, rdma_port_space space) : own_file_{file}, space_{space} {}
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

 protected:
  using State = Connection::State;
  using News = Connection::News;
  static constexpr std::size_t kDataBytes = sizeof WV_CONNECT_PARAM{}.Data;

  ~Endpoint() = default;
  virtual void on_news(News news) = 0;

  static HRESULT modify(DWORD option);
  HRESULT bind(const SOCKADDR* address);
  HRESULT listen(SIZE_T backlog);
  HRESULT reject(const void* data, SIZE_T bytes);
  HRESULT get_request(Endpoint* taker, OVERLAPPED& pending);
  // Ends each GetRequest in which this is the listener or the taker.
  void cancel_hand_overs();
  void drop_connections();

  State state() const { return connection_ ? connection_->state() : State::kIdle; }
  // It may be bound, and is nothing more.
  bool is_unused() const { return state() == State::kIdle && listener_ == nullptr; }
  // Replaces the connection with a new one.
  HRESULT open(bool soft_only, const std::optional<Address>& local);
  // Later messages bring data too, which Query does not show.
  void keep_their_data();
  static HRESULT status_of_news(News news);
  static HRESULT wrong_state();
  static HRESULT too_much_data();

  template <class Attributes>
  void describe(Attributes& attributes) const {
    attributes = {};
    if (!connection_) return;
    attributes.LocalAddress = plain(connection_->local());
    attributes.PeerAddress = plain(connection_->remote());
    const NET64 present = connection_->device_guid();
    if (const NET64 guid = present != 0 ? present : loopback_device_) {
      attributes.Device = place_on(guid);
    }
    attributes.Param.DataLength = their_bytes_;
    std::ranges::copy(their_data_, attributes.Param.Data);
  }

  std::unique_ptr<Connection> connection_;

 private:
  struct Taker {
    Endpoint* endpoint;
    OVERLAPPED* request;
  };

  static WV_SOCKADDR plain(const Address& address);
  void adopt(std::unique_ptr<Connection> connection);
  void on_request(std::unique_ptr<Connection> request);
  void hand_over();
  void finish(const std::deque<Taker>::iterator& taker, HRESULT status);

  OverlappedFile& own_file_;
  rdma_port_space space_;
  // rdmacm picks no device for a loopback address until it connects, but programs ask at once.
  NET64 loopback_device_ = 0;
  std::array<UINT8, kDataBytes> their_data_{};
  std::size_t their_bytes_ = 0;

  std::size_t backlog_ = 0;
  std::deque<std::unique_ptr<Connection>> requests_;
  std::deque<Taker> takers_;
  Endpoint* listener_ = nullptr;  // Of which this is a taker.
};

template <class Interface, const IID& kIid, rdma_port_space kSpace>
class EndpointWith : public Overlapped<Interface, IID_IWVEndpoint, kIid>, public Endpoint {
 public:
  explicit EndpointWith(const File& file)
      : Overlapped<Interface, IID_IWVEndpoint, kIid>{file}, Endpoint{*file, kSpace} {}

  HRESULT Modify(DWORD option, const VOID* /*value*/, SIZE_T /*bytes*/) final {
    return modify(option);
  }
  HRESULT BindAddress(SOCKADDR* address) final {
    return controlled([&] { return bind(address); });
  }
  HRESULT Listen(SIZE_T backlog) final {
    return controlled([&] { return listen(backlog); });
  }
  HRESULT Reject(const VOID* data, SIZE_T bytes) final {
    return controlled([&] { return reject(data, bytes); });
  }
  HRESULT GetRequest(Interface* taker, OVERLAPPED* overlapped) final {
    return this->controlled_request(overlapped, [&](OVERLAPPED& pending) {
      return get_request(ours<EndpointWith>(taker), pending);
    });
  }

 private:
  void close() final {
    this->cancel();
    drop_connections();
  }
};

}  // namespace anyverbs::winverbs
