// An id's port, held in each connection manager through which the id can be reached.
#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "base/result.h"
#include "devices.h"
#include "endpoint.h"
#include "private/table.h"
#include "system_cm.h"

namespace anyverbs::rdmacm {

class Id;

class Port {
 public:
  struct Wish {
    Endpoint endpoint;             // Port 0 is any.
    OpenDevice* device = nullptr;  // Null for all that the id may use.
    bool outgoing = false;         // It will never listen.
    bool reuse = false;
    bool v6_only = false;
  };

  explicit Port(Id& owner) : owner_{owner} {}

  bool is_held() const { return twin_ != nullptr || !holds_.empty(); }
  std::uint16_t number() const { return wish_.endpoint.port; }
  const Wish& wish() const { return wish_; }
  // Null unless the kernel has a share.
  rdma_cm_id* twin() const { return twin_.get(); }
  // Null unless one of our own devices has.
  table::Service* service() const { return holds_.empty() ? nullptr : holds_.front().service; }
  bool is_listening() const { return listening_; }

  // All or nothing.
  Status claim(const Wish& wish);
  // For a request that came from the kernel.
  void adopt(Twin twin) { twin_ = std::move(twin); }
  // Keeps what a connection from wish.endpoint on wish.device needs, or claims it.
  Status narrow(Wish wish);
  Status listen(std::uint32_t backlog);
  // No request or twin's event reaches the owner afterwards.
  void release();

 private:
  struct Hold {
    Port& port;
    const table::Table& manager;
    table::Service* service;
    IpAddress address;
  };

  // These add to the claim, and choose the number if there is none yet.
  Status claim_on(const OpenDevice& device, const Endpoint& endpoint);
  Status claim_on_all();
  Status claim_addresses_of(const OpenDevice& device);
  Status claim_beside_soft(std::span<OpenDevice* const> devices);

  bool covers(const IpAddress& address) const;
  void release_if(auto unwanted);
  static table::Handler on_request(void* hold, table::Connection* connection,
                                   const table::Request& request) noexcept;

  Id& owner_;
  Wish wish_;
  std::list<Hold> holds_;
  Twin twin_;
  std::atomic<bool> listening_{false};
  // Addresses that a wildcard in the soft port space hears, but whose devices are not chosen.
  std::vector<IpAddress> barred_;
};

}  // namespace anyverbs::rdmacm
