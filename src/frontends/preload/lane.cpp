#include "lane.h"

namespace anyverbs::preload {

std::shared_ptr<Lane> Lane::own(int number) {
  return number >= 0 ? std::make_shared<Lane>(number) : nullptr;
}

std::shared_ptr<Lane> Lane::open_stream(int family) {
  std::shared_ptr<Lane> lane = own(rsocket(family, SOCK_STREAM | SOCK_NONBLOCK, 0));
  if (lane) lane->set(ANYVERBS_SOL_SOCKET, ANYVERBS_SO_PORT_SPACE, RDMA_PS_IB);
  return lane;
}

anyverbs_stream_info Lane::info() const {
  anyverbs_stream_info info{};
  socklen_t size = sizeof info;
  rgetsockopt(number_, ANYVERBS_SOL_SOCKET, ANYVERBS_SO_INFO, &info, &size);
  return info;
}

// What is taken so was sent in one message, on a lane that had room for it.
Count Lane::take(void* bytes, std::size_t size) const {
  const Count taken = counted(rrecv(number_, bytes, size, MSG_DONTWAIT));
  return taken == -EAGAIN || taken == static_cast<Count>(size) ? taken : 0;
}

os::SocketAddress own_address(int descriptor) {
  os::SocketAddress address;
  socklen_t size = sizeof address;
  getsockname(descriptor, &address.any, &size);
  return address;
}

os::SocketAddress peer_address(int descriptor) {
  os::SocketAddress address;
  socklen_t size = sizeof address;
  getpeername(descriptor, &address.any, &size);
  return address;
}

}  // namespace anyverbs::preload
