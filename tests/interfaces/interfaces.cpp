#include "interfaces.h"

#include <chrono>
#include <future>
#include <stdexcept>
#include <thread>

namespace interfaces {

in_addr loopback() {
  in_addr address{};
  address.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

Ends::Ends(const Interface& of_client, const Interface& of_server)
    : client{of_client.open(loopback())}, server{of_server.open(loopback())} {}

void Ends::connect() const {
  // Below the ports that are handed out on request.
  static std::uint16_t last_port = 20000;
  const std::uint16_t port = ++last_port;
  server->listen(port);
  std::future<void> accepted = std::async(std::launch::async, [&] { server->accept(); });
  client->connect({AF_INET, htons(port), loopback()});
  accepted.get();
}

Link::Completion await_completion(Link& link) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  while (std::chrono::steady_clock::now() < deadline) {
    if (const std::optional<Link::Completion> done = link.poll()) return *done;
    std::this_thread::yield();
  }
  throw std::runtime_error{"no completion came"};
}

}  // namespace interfaces
