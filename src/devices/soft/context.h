// An open soft device: it owns the objects that are created on it.
#pragma once

#include <memory>
#include <unordered_map>

#include "devices/device.h"
#include "soft/description.h"
#include "soft/host.h"
#include "soft/objects.h"

namespace anyverbs::soft {

class SoftContext final : public Context {
 public:
  SoftContext(Device& device, const os::Interface& interface, std::shared_ptr<Host> host);
  ~SoftContext() override;
  Status open(const std::string& interface_name);
  Host& host() const { return *host_; }
  // Needs the host's lock.
  const Description& description() const { return description_; }

  // cm/table.cpp
  const table::Table& connection_manager() override;

  // context.cpp
  Result<ibv_device_attr> query_device() override { return description_.device(); }
  Result<ibv_device_attr_ex> query_device_ex() override { return description_.device_ex(); }
  Result<std::uint64_t> query_clock() override;
  Result<ibv_port_attr> query_port(std::uint32_t port) override;
  Result<ibv_gid_entry> query_gid(std::uint32_t port, std::uint32_t index) override;
  Result<std::uint16_t> query_pkey(std::uint32_t port, std::uint32_t index) override;
  Result<anyverbs_device_counters> counters() override;
  Result<ibv_ah*> create_ah(ibv_pd* pd, const ibv_ah_attr& attributes) override;
  Status destroy(ibv_ah* ah) override;
  Status attach(ibv_qp* qp, const ibv_gid& group) override;
  Status detach(ibv_qp* qp, const ibv_gid& group) override;

  // context_domains.cpp
  Result<ibv_pd*> create_pd() override;
  Result<ibv_pd*> create_parent_domain(const ibv_parent_domain_init_attr& attributes) override;
  Status destroy(ibv_pd* pd) override;
  Result<ibv_td*> create_td() override;
  Status destroy(ibv_td* td) override;
  Result<ibv_xrcd*> open_xrcd(int file, int flags) override;
  Status destroy(ibv_xrcd* xrcd) override;

  // context_memory.cpp
  Result<ibv_mr*> create_mr(ibv_pd* pd, void* address, std::size_t length, std::uint64_t iova,
                            unsigned access) override;
  Status modify(ibv_mr* mr, const MrChange& change) override;
  Status advise(ibv_pd* pd, ibv_advise_mr_advice advice, bool wait,
                std::span<const ibv_sge> ranges) override;
  Status destroy(ibv_mr* mr) override;
  Result<ibv_mw*> create_mw(ibv_pd* pd, ibv_mw_type type) override;
  Status destroy(ibv_mw* mw) override;

  // context_events.cpp
  Result<ibv_async_event> next_async_event() override;
  void acknowledge(const ibv_async_event& event) override;
  Result<ibv_comp_channel*> create_channel() override;
  Status destroy(ibv_comp_channel* channel) override;
  Result<ibv_cq*> next_cq_event(ibv_comp_channel* channel) override;
  void acknowledge(ibv_cq* cq, unsigned events) override;
  Result<ibv_cq_ex*> create_cq(const ibv_cq_init_attr_ex& attributes) override;
  Status resize(ibv_cq* cq, int entries) override;
  Status destroy(ibv_cq* cq) override;

  // context_srqs.cpp
  Result<ibv_srq*> create_srq(ibv_srq_init_attr_ex& attributes) override;
  Result<std::uint32_t> number(ibv_srq* srq) override;
  Status modify(ibv_srq* srq, const ibv_srq_attr& attributes, int mask) override;
  Result<ibv_srq_attr> query(ibv_srq* srq) override;
  Status destroy(ibv_srq* srq) override;

  // context_qps.cpp
  Result<ibv_qp*> create_qp(ibv_qp_init_attr_ex& attributes) override;
  Result<ibv_qp*> open_qp(const ibv_qp_open_attr& attributes) override;
  Result<ibv_qp_ex*> extended(ibv_qp* qp) override;
  Status modify(ibv_qp* qp, const ibv_qp_attr& attributes, int mask) override;
  Status query(ibv_qp* qp, ibv_qp_attr& attributes, ibv_qp_init_attr& initial) override;
  Status destroy(ibv_qp* qp) override;
  Result<anyverbs_qp_counters> counters(ibv_qp* qp) override;
  Result<std::uint32_t> peer_user(ibv_qp* qp) override;

 private:
  template <class T>
  class Owned {
   public:
    template <class... Arguments>
    T& create(Arguments&&... arguments) {
      auto object = std::make_unique<T>(std::forward<Arguments>(arguments)...);
      T& created = *object;
      objects_.emplace(&created, std::move(object));
      return created;
    }
    void destroy(const T& object) { objects_.erase(&object); }
    bool has(const T* object) const { return objects_.contains(object); }
    std::size_t size() const { return objects_.size(); }
    // Null if there is none.
    T* any() const { return objects_.empty() ? nullptr : objects_.begin()->second.get(); }

   private:
    std::unordered_map<const T*, std::unique_ptr<T>> objects_;
  };

  struct Objects {
    AsyncEvents async_events;
    Acknowledgements acknowledgements;
    EventSource port;
    InterfaceWatch::Subscription interface_changes;
    Owned<Td> tds;
    Owned<Pd> pds;
    Owned<Xrcd> xrcds;
    Owned<Mr> mrs;
    Owned<Mw> mws;
    Owned<Ah> ahs;
    Owned<Channel> channels;
    Owned<Cq> cqs;
    Owned<Srq> srqs;
    Owned<Qp> qps;
    Owned<QpHandle> qp_handles;
  };

  // Takes back the events that the program has not seen, and waits for those that it has.
  void silence(EventSource& source);
  Result<engine::Destination> reach(const ibv_ah_attr& path);
  Result<std::shared_ptr<engine::Link>> connect(const ibv_ah_attr& path, engine::QpChange& change);
  // Runs `query` on a description that is up to date.
  auto describe(auto query);
  void follow(const os::Interface& interface);
  Result<std::span<std::byte>> find_on_demand(const Pd& pd, const ibv_sge& range, bool writing);
  Status prepare_datagrams(Pd& pd);
  Qp& target_of(ibv_qp* handle) const;
  void remove(Mr& mr);
  void remove(Mw& mw);
  void remove(Srq& srq);
  void remove(Qp& qp);

  Description description_;
  const std::shared_ptr<Host> host_;
  std::unique_ptr<Objects> objects_ = std::make_unique<Objects>();
};

}  // namespace anyverbs::soft
