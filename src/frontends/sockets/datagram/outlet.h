// A datagram socket's UD queue pair on one of this host's addresses.
#pragma once

#include <map>

#include "sockets/cursor.h"
#include "sockets/datagram/formats.h"
#include "sockets/queues.h"

namespace anyverbs::sockets {

class Outlet final : Queues::Client {
 public:
  class Client {
   public:
    // `piece` is the header of the datagram's last piece.
    virtual void on_datagram(const Outlet& outlet, const Piece& piece,
                             std::span<const std::byte> bytes) = 0;
    virtual void after_completions() = 0;

   protected:
    ~Client() = default;
  };

  Outlet(Reactor& reactor, const Place& own, Client& client);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  ~Outlet();

  const Place& place() const { return place_; }
  std::uint32_t qp_number() const { return id_->qp->qp_num; }
  // The most that one message holds, with its header.
  std::size_t message_bytes() const { return message_bytes_; }
  bool idle() const { return queues_->idle(); }
  bool has_room(std::size_t bytes) const;

  Owned<ibv_ah> reach(const Place& peer, std::uint8_t traffic_class) const;
  Owned<ibv_ah> reach_group(const Place& group, std::uint8_t traffic_class, std::uint8_t hops);
  void join(const Place& group) { join(group, false); }
  void leave(const Place& group);

  // All of it, in as many pieces as it takes. It needs room.
  void send(Piece piece, Cursor& from, ibv_ah& route, std::uint32_t qp_number);

 private:
  struct Group {
    ibv_ah_attr route;
    bool send_only;
  };
  struct Partial {
    std::uint16_t serial = 0;
    std::vector<std::byte> bytes;
  };

  Owned<rdma_cm_id> create_id() const;
  ibv_ah_attr join(const Place& group, bool send_only);
  void on_received(const ibv_wc& completion, std::span<const std::byte> bytes) override;
  void on_failure(ibv_wc_status /*status*/) override {}  // The datagram is lost, as any may be.
  void after_completions() override { client_.after_completions(); }

  Place place_;
  Client& client_;
  Owned<rdma_cm_id> id_;
  std::size_t message_bytes_ = 0;
  std::unique_ptr<Queues> queues_;
  std::map<IpAddress, Group> groups_;
  std::uint16_t serial_ = 0;
  std::map<std::pair<Place, std::uint32_t>, Partial> partials_;  // By sender and queue pair.
};

inline constexpr std::size_t kMostDatagramBytes = 65507;

}  // namespace anyverbs::sockets
