// What a device implements. The C entry points find the Context behind an object and call it;
// post and poll skip them, through the function table that the device puts in its ibv_context.
#pragma once

#include <anyverbs/counters.h>
#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/result.h"

namespace anyverbs {

inline constexpr Error kNoPeerUser{Errc::kNoData, "the peer is not a known user of this host"};

namespace table {
struct Table;
}

class Context;

// A device lives until the process ends, so a program may keep it after freeing the list.
class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // Null if `device` is not ours but the system library's.
  static Device* from(const ibv_device* device);
  ibv_device* verbs() { return &handle_.device; }

  virtual std::array<std::uint8_t, 8> guid() const = 0;
  virtual Result<Context*> open() = 0;

 protected:
  explicit Device(std::string_view name);
  ~Device() = default;

 private:
  struct Handle {
    ibv_device device;
    // Vendor libraries read their own fields just past the public struct.
    std::array<std::byte, 256> zeroes;
    Device* owner;
  };
  Handle handle_{};
};

// What is not given stays as it is.
struct MrChange {
  ibv_pd* pd = nullptr;
  std::optional<std::span<std::byte>> memory;
  std::optional<unsigned> access;
};

// An open device. It fills every public field of the objects that it returns, keeps
// ibv_qp::state current, and is safe to call from any thread. Pointer arguments are never null.
// In extended attributes, the fields that comp_mask leaves out are zero. A call may throw
// std::bad_alloc, having changed nothing.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  // Null if `context` is not ours but the system library's.
  static Context* from(const ibv_context* context);
  ibv_context* verbs() { return &handle_.extended.context; }
  verbs_context& extended() { return handle_.extended; }

  // What librdmacm connects this device's queue pairs with: see private/table.h.
  virtual const table::Table& connection_manager() = 0;

  virtual Result<ibv_device_attr> query_device() = 0;
  virtual Result<ibv_device_attr_ex> query_device_ex() = 0;
  // The clock of completion timestamps, in nanoseconds.
  virtual Result<std::uint64_t> query_clock() = 0;
  virtual Result<ibv_port_attr> query_port(std::uint32_t port) = 0;
  // kNoData for an empty entry within the table.
  virtual Result<ibv_gid_entry> query_gid(std::uint32_t port, std::uint32_t index) = 0;
  // In host byte order.
  virtual Result<std::uint16_t> query_pkey(std::uint32_t port, std::uint32_t index) = 0;

  // Blocks unless async_fd is non-blocking. Thread cancellation unwinds through it.
  virtual Result<ibv_async_event> next_async_event() = 0;
  virtual void acknowledge(const ibv_async_event& event) = 0;

  virtual Result<ibv_pd*> create_pd() = 0;
  virtual Result<ibv_pd*> create_parent_domain(const ibv_parent_domain_init_attr& attributes) = 0;
  virtual Status destroy(ibv_pd* pd) = 0;
  virtual Result<ibv_td*> create_td() = 0;
  virtual Status destroy(ibv_td* td) = 0;

  virtual Result<ibv_mr*> create_mr(ibv_pd* pd, void* address, std::size_t length,
                                    std::uint64_t iova, unsigned access) = 0;
  virtual Status modify(ibv_mr* mr, const MrChange& change) = 0;
  virtual Status advise(ibv_pd* pd, ibv_advise_mr_advice advice, bool wait,
                        std::span<const ibv_sge> ranges) = 0;
  virtual Status destroy(ibv_mr* mr) = 0;

  virtual Result<ibv_mw*> create_mw(ibv_pd* pd, ibv_mw_type type) = 0;
  virtual Status destroy(ibv_mw* mw) = 0;

  // `file` is negative for a domain that has none. `flags` are open(2)'s.
  virtual Result<ibv_xrcd*> open_xrcd(int file, int flags) = 0;
  virtual Status destroy(ibv_xrcd* xrcd) = 0;

  virtual Result<ibv_comp_channel*> create_channel() = 0;
  virtual Status destroy(ibv_comp_channel* channel) = 0;
  // Blocks unless the channel is non-blocking. Thread cancellation unwinds through it.
  virtual Result<ibv_cq*> next_cq_event(ibv_comp_channel* channel) = 0;
  virtual void acknowledge(ibv_cq* cq, unsigned events) = 0;

  virtual Result<ibv_cq_ex*> create_cq(const ibv_cq_init_attr_ex& attributes) = 0;
  virtual Status resize(ibv_cq* cq, int entries) = 0;
  virtual Status destroy(ibv_cq* cq) = 0;

  virtual Result<ibv_srq*> create_srq(ibv_srq_init_attr_ex& attributes) = 0;
  virtual Result<std::uint32_t> number(ibv_srq* srq) = 0;
  virtual Status modify(ibv_srq* srq, const ibv_srq_attr& attributes, int mask) = 0;
  virtual Result<ibv_srq_attr> query(ibv_srq* srq) = 0;
  virtual Status destroy(ibv_srq* srq) = 0;

  virtual Result<ibv_qp*> create_qp(ibv_qp_init_attr_ex& attributes) = 0;
  virtual Result<ibv_qp*> open_qp(const ibv_qp_open_attr& attributes) = 0;
  virtual Result<ibv_qp_ex*> extended(ibv_qp* qp) = 0;
  virtual Status modify(ibv_qp* qp, const ibv_qp_attr& attributes, int mask) = 0;
  virtual Status query(ibv_qp* qp, ibv_qp_attr& attributes, ibv_qp_init_attr& initial) = 0;
  virtual Status attach(ibv_qp* qp, const ibv_gid& group) = 0;
  virtual Status detach(ibv_qp* qp, const ibv_gid& group) = 0;
  virtual Status destroy(ibv_qp* qp) = 0;

  virtual Result<ibv_ah*> create_ah(ibv_pd* pd, const ibv_ah_attr& attributes) = 0;
  virtual Status destroy(ibv_ah* ah) = 0;

  virtual Result<anyverbs_qp_counters> counters(ibv_qp* qp) = 0;
  virtual Result<anyverbs_device_counters> counters() = 0;
  virtual Result<std::uint32_t> peer_user(ibv_qp* /*qp*/) { return kNoPeerUser; }

 protected:
  // Fills the ibv_context but for `ops`, the descriptors and `num_comp_vectors`.
  explicit Context(Device& device);

 private:
  struct Handle {
    Context* owner;
    verbs_context extended;
  };
  Handle handle_{};
};

}  // namespace anyverbs
