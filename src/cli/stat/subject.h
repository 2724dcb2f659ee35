// One process that `anyverbs stat` watches, by the protocol of support/status.h.
#pragma once

#include <cstdint>
#include <optional>

#include "os/local_socket.h"
#include "os/shared_memory.h"
#include "report.h"

namespace anyverbs::cli::stat {

class Subject {
 public:
  explicit Subject(os::LocalSocket socket);

  std::uint32_t id() const { return id_; }
  // Whether it has hung up: it has ended, or is another user's.
  bool closed() const { return closed_; }

  // Starts a reading, unless one is under way. A stopped process is thus asked only once.
  void ask();
  // Takes what has come. True if there is nothing left to wait for.
  bool listen();
  // The reading, with rates since the one before.
  Process conclude();

 private:
  void request(std::uint32_t cursor);
  void take_page(const status::Page& page);
  void take_note(const status::Note& note);

  os::LocalSocket socket_;
  std::uint32_t id_;
  os::Handle memory_;  // Until it has been sent.
  os::Mapping page_;
  bool closed_ = false;
  bool asking_ = false;
  std::uint32_t cursor_ = 0;

  Process latest_;
  std::uint64_t read_at_ = 0;
  std::map<std::uint32_t, anyverbs_qp_counters> earlier_;
  std::optional<std::uint64_t> earlier_at_;
};

}  // namespace anyverbs::cli::stat
