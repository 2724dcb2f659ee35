// Another process on this host, as the local link sees it. It starts out correct, and then writes
// what it likes to the memory that they share and to their sockets.
#pragma once

#include <optional>

#include "program.h"
#include "soft/local/control.h"
#include "soft/local/directory.h"
#include "soft/local/ring.h"

namespace anyverbs::fuzz {

class LocalPeer {
 public:
  LocalPeer();

  std::uint32_t block() const { return block_; }
  std::uint32_t qp_number(std::uint32_t lane) const {
    return (block_ << soft::local::kBlockShift) + lane;
  }
  // `bytes` in its region that can be mapped, or in the one that needs a kernel copy.
  static engine::Segment choose_target(std::uint32_t bytes, Choices& choices);

  void publish(const Program& victim, std::uint32_t path_mtu);
  // Starts afresh with a ring to the victim.
  void call(std::uint32_t victims_block, Choices& choices);
  // Does what a correct peer would about all that the victim has sent, and checks that.
  void serve(bool reads_ring);

  void write_packet(const wire::Route* route, const Data& packet, bool holds_back);
  void scribble(Choices& choices);
  void say_something(Choices& choices);
  void hang_up(Choices& choices);

 private:
  struct Memory {
    static Memory create(std::size_t bytes);
    template <class T>
    T& as() const {
      return *reinterpret_cast<T*>(mapping.data());
    }

    os::Handle handle;
    os::Mapping mapping;
  };

  bool on_message(const soft::local::Message& message, const os::Handle& attachment);
  const os::Handle* choose_attachment(const os::Handle* right, Choices& choices);
  std::span<std::byte> choose_field(Choices& choices);

  std::uint32_t block_ = soft::local::kLastBlock;
  os::LocalSocket listener_;
  os::LocalSocket calling_;  // Beside our ring.
  os::LocalSocket called_;   // Beside the victim's.

  Memory directory_;
  Memory segment_;
  Memory ring_;
  os::Mapping victims_ring_;
  os::Handle wrong_attachment_;
  std::optional<soft::local::RingWriter> writer_;
  std::optional<soft::local::RingReader> reader_;
  std::uint32_t last_frame_ = 0;
};

}  // namespace anyverbs::fuzz
