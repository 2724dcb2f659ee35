// The service ids that this process holds in its host's one port space.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "cm/connection.h"
#include "os/local_socket.h"
#include "os/poller.h"
#include "private/table.h"
#include "soft/cm/outbox.h"

namespace anyverbs::soft {

class PortSpace;

// Holds one service id until it is destroyed.
class Claim final : public os::Watcher {
 public:
  Claim(PortSpace& space, std::uint64_t id, const table::Binding& where)
      : service_id{id}, binding{where}, space_{space} {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  void on_readable() override;

  const std::uint64_t service_id;
  const table::Binding binding;
  cm::Listener* listener = nullptr;
  bool for_driver = false;  // Its requests go to kKernelBlock.

 private:
  friend class PortSpace;

  PortSpace& space_;
  std::string name_;  // Empty if it is borrowed.
  os::LocalSocket socket_;
  bool shared_ = false;
  bool borrowed_ = false;
};

class PortSpace {
 public:
  PortSpace(os::Poller& poller, const Outbox& outbox) : poller_{poller}, outbox_{outbox} {}

  Result<std::unique_ptr<Claim>> claim(std::uint64_t service_id, const table::Binding& binding);
  Result<std::unique_ptr<Claim>> claim_any(table::ServiceRange range,
                                           const table::Binding& binding);
  Result<std::unique_ptr<Claim>> borrow(table::ServiceRange range);
  // Needed before it can listen.
  Status make_exclusive(Claim& claim);

  // Null unless this process holds the id where a request by `route` has come.
  Claim* find(std::uint64_t service_id, const wire::Route& route) const;

  void tidy(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const { return answer_again_at_; }

 private:
  friend class Claim;
  using Names = std::set<std::string>;

  // Ids for outgoing connections are taken in runs, to save descriptors.
  static constexpr std::uint32_t kRunLength = 32;
  struct Run {
    os::LocalSocket name;
    std::uint32_t lent = 0;  // A bit for each id.
    std::uint32_t next = 0;
  };

  Names names(const std::string& prefix) const;
  Status check(const Claim& claim, const std::string& name) const;
  Status take_name(Claim& claim, bool shared);
  Status try_name(Claim& claim, const std::string& name, bool shared);
  Status keep_name(Claim& claim, const std::string& name, os::LocalSocket socket, bool shared);
  bool is_unused(std::uint64_t id, const Names& taken) const;
  std::unique_ptr<Claim> claim_if_unused(std::uint64_t id, const table::Binding& binding);
  void drop_name(Claim& claim);
  std::unique_ptr<Claim> lend(std::uint64_t first, Run& run, table::ServiceRange range);
  void give_back(std::uint64_t service_id);
  void answer(Claim& claim);

  os::Poller& poller_;
  const Outbox& outbox_;
  std::map<std::string, Claim*> claims_;
  std::map<std::uint64_t, Run> runs_;
  engine::Nanoseconds answer_again_at_ = engine::kNever;
};

}  // namespace anyverbs::soft
