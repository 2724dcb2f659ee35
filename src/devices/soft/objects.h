// The objects that programs hold. Each is its public struct and the engine's object in one, so
// going from either to the other costs nothing.
#pragma once

#include <anyverbs/direct/soft.h>
#include <infiniband/verbs.h>

#include <array>
#include <memory>

#include "common/events.h"
#include "common/section.h"
#include "engine/queue_pair.h"
#include "soft/local/segments.h"
#include "soft/send_batch.h"
#include "soft/xrc_domains.h"

namespace anyverbs::soft {

class Host;
struct Qp;

struct Td : ibv_td {
  std::uint32_t users = 0;
};

// A parent domain is one more of these, with the same `domain`.
struct Pd : ibv_pd {
  engine::Domain domain = 0;
  std::uint32_t users = 0;
  Pd* parent = nullptr;
  Td* td = nullptr;
  bool has_sent_datagrams = false;  // It has had a UD queue pair.
};

struct Mr : ibv_mr {
  engine::Region region;
  std::shared_ptr<local::Segment> segment;
  unsigned access = 0;
};

struct Mw : ibv_mw {
  engine::Region window;
};

struct Xrcd : ibv_xrcd {
  std::shared_ptr<const XrcDomain> shared;
  std::uint32_t users = 0;
};

struct Ah : ibv_ah {
  engine::Destination destination;
};

struct Channel : ibv_comp_channel {
  CompletionEvents events;
};

// Each of these two must come right after the public struct, where anyverbs/direct/soft.h looks.
struct WithLane {
  _anyverbs_soft_lane lane{};
};
struct WithPass {
  _anyverbs_soft_pass pass{};
};

struct Cq : ibv_cq_ex, WithLane, engine::CompletionQueue, EventSource {
  Cq(Host& its_host, AsyncEvents& its_events, const engine::Environment& environment)
      : ibv_cq_ex{}, CompletionQueue{environment}, host{its_host}, async_events{its_events} {}

  // The extended struct starts with the fields of the classic one.
  static Cq& of(ibv_cq* cq) { return static_cast<Cq&>(*reinterpret_cast<ibv_cq_ex*>(cq)); }
  ibv_cq* verbs() { return ibv_cq_ex_to_cq(this); }

  Host& host;
  AsyncEvents& async_events;
  CompletionEvents::Member in_channel{*verbs()};
  std::uint32_t users = 0;
  Pd* parent_domain = nullptr;

  // Express sets these up with the first pass.
  std::uint32_t* gate = nullptr;
  std::uint32_t gate_number = 0;
  std::unique_ptr<_anyverbs_soft_done[]> lane_entries;
  List<Qp> pass_holders;

  // From ibv_start_poll to ibv_end_poll.
  Section polling;
  engine::Completion current;
  engine::Nanoseconds current_time = 0;
  bool batch_has_ended = false;
};

struct Srq : ibv_srq, engine::ReceiveQueue, EventSource {
  Srq(Host& its_host, AsyncEvents& its_events, const engine::Environment& environment,
      engine::Domain its_domain)
      : ibv_srq{},
        ReceiveQueue{environment, its_domain},
        host{its_host},
        async_events{its_events} {}

  Host& host;
  AsyncEvents& async_events;
  std::uint32_t users = 0;
  Xrcd* xrcd = nullptr;
};

// The latest requests, as far as they ran at once and had the same keys.
struct Streak {
  engine::Segment target;  // Of the last one.
  std::uint32_t local_key = 0;
  std::uint32_t length = 0;
};

struct Qp : ibv_qp_ex, WithPass, engine::QueuePair, EventSource {
  Qp(Host& its_host, AsyncEvents& its_events, engine::Engine& engine,
     const engine::QpSetup& its_setup)
      : ibv_qp_ex{}, QueuePair{engine, its_setup}, host{its_host}, async_events{its_events} {}

  // Not for an XRC receive queue pair, whose handle may be a QpHandle.
  static Qp& of(ibv_qp* qp) { return static_cast<Qp&>(*reinterpret_cast<ibv_qp_ex*>(qp)); }
  static Qp& of(_anyverbs_soft_pass& its_pass) {
    return static_cast<Qp&>(reinterpret_cast<WithPass&>(its_pass));
  }
  ibv_qp* verbs() { return &qp_base; }

  Host& host;
  AsyncEvents& async_events;
  Streak streak;
  Hook<Qp> pass_holder{this};
  Hook<Qp> lane_user{this};
  std::shared_ptr<engine::Link> link;  // Until it is reset, which destroying it does first.
  ibv_ah_attr path{};
  bool has_dropped = false;
  std::uint32_t groups = 0;          // Multicast groups that it is attached to.
  std::uint32_t handles = 1;         // Its own, and those from ibv_open_qp.
  Xrcd* xrcd = nullptr;              // For an XRC receive queue pair.
  std::unique_ptr<SendBatch> batch;  // For one that takes the ibv_wr_* calls.
};

// What ibv_open_qp returns.
struct QpHandle : ibv_qp {
  // Up to where a pass would be. It never has one.
  std::array<std::byte, sizeof(ibv_qp_ex) - sizeof(ibv_qp) + sizeof(WithPass)> no_pass{};
  Qp* target = nullptr;
  Xrcd* xrcd = nullptr;
};

}  // namespace anyverbs::soft
