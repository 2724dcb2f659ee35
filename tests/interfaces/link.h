// One end of one reliable connection, through one interface. Tests, the peer for rping and the
// benchmark are written once, on this. A failure throws std::runtime_error, which names the call.
#pragma once

#include <winsock2.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace interfaces {

class Link {
 public:
  static constexpr std::size_t kMemoryBytes = 1 << 20;
  static constexpr int kDepth = 64;  // Of each queue.

  // Part of memory(), which is registered for everything.
  struct Local {
    std::size_t offset;
    std::uint32_t bytes;
  };
  // As verbs has them: in host order.
  struct Remote {
    std::uint64_t address;
    std::uint32_t rkey;
  };
  struct Completion {
    std::uint64_t id;
    bool succeeded;
    std::uint32_t bytes;  // Counts for a receive only.
  };

  virtual ~Link() = default;

  // On the wire these are rdma_cm's RDMA_PS_TCP. Receives may be posted before any of them.
  virtual void listen(std::uint16_t port) = 0;
  // These two return once the connection is made, so the ends need a thread each.
  virtual void accept() = 0;
  virtual void connect(const sockaddr_in& server) = 0;
  virtual void disconnect() = 0;
  // Returns once the peer has disconnected, and has been answered.
  virtual void await_disconnection() = 0;

  virtual std::span<std::byte> memory() = 0;
  virtual Remote expose(std::size_t offset) = 0;

  // Each is one call of the interface, and gets a completion.
  virtual void receive(std::uint64_t id, Local into) = 0;
  virtual void send(std::uint64_t id, Local from) = 0;
  virtual void write(std::uint64_t id, Local from, Remote to) = 0;
  virtual void read(std::uint64_t id, Local into, Remote from) = 0;
  // One call too. Both queues complete in the same place.
  virtual std::optional<Completion> poll() = 0;
};

// On the first device that has the address.
std::unique_ptr<Link> verbs_link(in_addr local);
std::unique_ptr<Link> nd_link(in_addr local);
std::unique_ptr<Link> dapl_link(in_addr local);
std::unique_ptr<Link> winverbs_link(in_addr local);
std::unique_ptr<Link> ibal_link(in_addr local);

}  // namespace interfaces
