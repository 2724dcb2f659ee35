/*
 * The soft device's express path, for the direct build and for libibverbs itself. Programs include
 * <infiniband/verbs.h>; nothing here is theirs to use.
 *
 * A queue pair that keeps writing to or reading from one region of a process on this host is given
 * a pass: the outcome of all checks for that pair of keys. Its requests then run here, and their
 * completions wait in the completion queue's lane. libibverbs does whatever else comes.
 *
 * One gate guards a lane and its passes. It is a count in shared memory, odd while held, so that
 * one atomic instruction both keeps other threads out and tells the peer that we are in its memory.
 */
#ifndef ANYVERBS_DIRECT_SOFT_H
#define ANYVERBS_DIRECT_SOFT_H

#include <infiniband/verbs/completion_ex.h>
#include <infiniband/verbs/work_request_ex.h>

#ifdef __GNUC__
#define _ANYVERBS_SOFT_INLINE static inline __attribute__((always_inline))
#define _ANYVERBS_SOFT_LOAD(type, place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define _ANYVERBS_SOFT_STORE(type, place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define _ANYVERBS_SOFT_WAS_ODD(count) (__atomic_fetch_or(count, 1, __ATOMIC_SEQ_CST) & 1)
#define _ANYVERBS_SOFT_RARELY(condition) __builtin_expect(condition, 0)
#else
/* On x86-64 Microsoft's compiler makes volatile loads acquire, and volatile stores release. */
#include <intrin.h>
#define _ANYVERBS_SOFT_INLINE static __forceinline
#define _ANYVERBS_SOFT_LOAD(type, place) (*(type const volatile*)&(place))
#define _ANYVERBS_SOFT_STORE(type, place, value) (*(type volatile*)&(place) = (value))
#define _ANYVERBS_SOFT_WAS_ODD(count) _interlockedbittestandset((volatile long*)(count), 0)
#define _ANYVERBS_SOFT_RARELY(condition) (condition)
#endif

struct _anyverbs_soft_pass;

struct _anyverbs_soft_done {
  uint64_t wr_id;
  struct _anyverbs_soft_pass* pass;
  uint32_t length;
  enum ibv_wc_opcode opcode;
};

/* This follows its ibv_cq_ex. The completions are those from `oldest` to `next`. */
struct _anyverbs_soft_lane {
  uint32_t* gate;  /* Null while there are none. */
  uint32_t behind; /* libibverbs has older ones. */
  struct _anyverbs_soft_done* start;
  struct _anyverbs_soft_done* oldest;
  struct _anyverbs_soft_done* next;
  struct _anyverbs_soft_done* end;
};

/* The addresses that a key opens, and where they begin in memory. */
struct _anyverbs_soft_range {
  uint64_t start;
  uint64_t length;
  uintptr_t base;
  uint32_t key;
};

/* A word of the peer's. The pass holds until it changes. */
struct _anyverbs_soft_watch {
  const uint32_t* word;
  uint32_t seen;
};

/* Returns zero if it fails. */
typedef int _anyverbs_soft_copy(uintptr_t remote, uintptr_t local, size_t length,
                                const struct _anyverbs_soft_pass* pass);

/* This follows its ibv_qp_ex. */
struct _anyverbs_soft_pass {
  uint32_t* gate;         /* Null without a pass. */
  uint32_t room;          /* In the send queue; zero without a pass. */
  uint32_t implied_flags; /* Of every request. */
  uint32_t qp_num;
  /* Zero for what is not allowed. None is longer than a range that it needs. */
  uint32_t longest_write;
  uint32_t longest_read;
  uint32_t longest_inline;
  uint64_t word_length; /* 8 if an inline word can simply be stored; else no request's length. */
  struct _anyverbs_soft_lane* lane;
  struct _anyverbs_soft_watch revocations;
  struct _anyverbs_soft_watch lifeline;
  struct _anyverbs_soft_range local;
  struct _anyverbs_soft_range remote;
  _anyverbs_soft_copy* write_remote;
  _anyverbs_soft_copy* read_remote;
  const void* peer; /* For those two. */
  uint64_t operations;
  uint64_t bytes;
};

_ANYVERBS_SOFT_INLINE struct _anyverbs_soft_pass* _anyverbs_soft_pass_of(struct ibv_qp* qp) {
  return (struct _anyverbs_soft_pass*)((struct ibv_qp_ex*)qp + 1);
}

_ANYVERBS_SOFT_INLINE int _anyverbs_soft_enter(uint32_t* gate) {
  if (_ANYVERBS_SOFT_RARELY(_ANYVERBS_SOFT_WAS_ODD(gate))) return 0;
  return 1;
}

_ANYVERBS_SOFT_INLINE void _anyverbs_soft_leave(uint32_t* gate) {
  _ANYVERBS_SOFT_STORE(uint32_t, *gate, _ANYVERBS_SOFT_LOAD(uint32_t, *gate) + 1);
}

_ANYVERBS_SOFT_INLINE int _anyverbs_soft_unchanged(const struct _anyverbs_soft_watch* watch) {
  return _ANYVERBS_SOFT_LOAD(uint32_t, *watch->word) == watch->seen;
}

/* Returns zero unless it has moved the data. */
_ANYVERBS_SOFT_INLINE int _anyverbs_soft_move(const struct _anyverbs_soft_pass* pass,
                                              const struct ibv_send_wr* wr, int reads) {
  const struct ibv_sge* const segment = wr->sg_list;
  const uint32_t length = segment->length;
  const uint64_t offset = wr->wr.rdma.remote_addr - pass->remote.start;
  const uintptr_t remote = pass->remote.base + (uintptr_t)offset;
  uintptr_t local = (uintptr_t)segment->addr;
  /* If the subtraction wraps, the length is refused below. */
  if (_ANYVERBS_SOFT_RARELY(offset > pass->remote.length - length)) return 0;

  if (!reads && (wr->send_flags & IBV_SEND_INLINE)) {
    if (length == pass->word_length && remote % 8 == 0) {
      uint64_t word;
      memcpy(&word, (const void*)local, sizeof word);
      _ANYVERBS_SOFT_STORE(uint64_t, *(uint64_t*)remote, word);
      return 1;
    }
    if (_ANYVERBS_SOFT_RARELY(length - 1 >= pass->longest_inline)) return 0;
  } else {
    const uint64_t local_offset = segment->addr - pass->local.start;
    if (_ANYVERBS_SOFT_RARELY(length - 1 >= (reads ? pass->longest_read : pass->longest_write) ||
                              segment->lkey != pass->local.key ||
                              local_offset > pass->local.length - length)) {
      return 0;
    }
    local = pass->local.base + (uintptr_t)local_offset;
  }
  return (reads ? pass->read_remote : pass->write_remote)(remote, local, length, pass);
}

/* Returns zero unless the request is finished. */
_ANYVERBS_SOFT_INLINE int _anyverbs_soft_run(struct _anyverbs_soft_pass* pass, uint32_t* gate,
                                             const struct ibv_send_wr* wr, int reads) {
  const uint32_t length = wr->sg_list->length;
  if ((wr->send_flags | pass->implied_flags) & IBV_SEND_SIGNALED) {
    struct _anyverbs_soft_lane* const lane = pass->lane;
    struct _anyverbs_soft_done* const done = lane->next;
    if (_ANYVERBS_SOFT_RARELY(done >= lane->end || !_anyverbs_soft_move(pass, wr, reads))) return 0;
    done->wr_id = wr->wr_id;
    done->pass = pass;
    done->length = length;
    done->opcode = reads ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE;
    lane->next = done + 1;
    _ANYVERBS_SOFT_STORE(uint32_t*, lane->gate, gate);
    --pass->room;
  } else if (_ANYVERBS_SOFT_RARELY(!_anyverbs_soft_move(pass, wr, reads))) {
    return 0;
  }
  ++pass->operations;
  pass->bytes += length;
  return 1;
}

_ANYVERBS_SOFT_INLINE int _anyverbs_soft_try(struct _anyverbs_soft_pass* pass, uint32_t* gate,
                                             const struct ibv_send_wr* wr) {
  if (_ANYVERBS_SOFT_RARELY(wr->num_sge != 1)) return 0;
  if (wr->opcode == IBV_WR_RDMA_WRITE) {
    return wr->wr.rdma.rkey == pass->remote.key && _anyverbs_soft_run(pass, gate, wr, 0);
  }
  return wr->opcode == IBV_WR_RDMA_READ && wr->wr.rdma.rkey == pass->remote.key &&
         _anyverbs_soft_run(pass, gate, wr, 1);
}

_ANYVERBS_SOFT_INLINE int _anyverbs_soft_holds(const struct _anyverbs_soft_pass* pass) {
  return pass->room != 0 && _anyverbs_soft_unchanged(&pass->revocations) &&
         _anyverbs_soft_unchanged(&pass->lifeline);
}

/*
 * Returns zero unless the request is finished. A list is left to libibverbs, which lets no other
 * thread's request into the middle of it.
 */
_ANYVERBS_SOFT_INLINE int _anyverbs_soft_post_express(struct ibv_qp* qp,
                                                      const struct ibv_send_wr* wr) {
  struct _anyverbs_soft_pass* const pass = _anyverbs_soft_pass_of(qp);
  uint32_t* const gate = _ANYVERBS_SOFT_LOAD(uint32_t*, pass->gate);
  int finished;
  if (!gate || !wr || wr->next || !_anyverbs_soft_enter(gate)) return 0;
  finished = _anyverbs_soft_holds(pass) && _anyverbs_soft_try(pass, gate, wr);
  _anyverbs_soft_leave(gate);
  return finished;
}

/* Zero says nothing of what libibverbs has. */
_ANYVERBS_SOFT_INLINE int _anyverbs_soft_poll_express(struct ibv_cq* cq, int room,
                                                      struct ibv_wc* wc) {
  struct _anyverbs_soft_lane* const lane = (struct _anyverbs_soft_lane*)((struct ibv_cq_ex*)cq + 1);
  uint32_t* const gate = _ANYVERBS_SOFT_LOAD(uint32_t*, lane->gate);
  int count = 0;
  if (!gate || room <= 0 || !_anyverbs_soft_enter(gate)) return 0;
  if (!_ANYVERBS_SOFT_RARELY(_ANYVERBS_SOFT_LOAD(uint32_t, lane->behind) ||
                             lane->oldest == lane->next)) {
    struct _anyverbs_soft_done* done = lane->oldest;
    const struct _anyverbs_soft_done* const next = lane->next;
    do {
      struct _anyverbs_soft_pass* const pass = done->pass;
      memset(&wc[count], 0, sizeof *wc);
      wc[count].wr_id = done->wr_id;
      wc[count].opcode = done->opcode;
      wc[count].byte_len = done->length;
      wc[count].qp_num = pass->qp_num;
      ++pass->room;
      ++count;
    } while (++done != next && count != room);
    if (done == next) {
      done = lane->next = lane->start;
      _ANYVERBS_SOFT_STORE(uint32_t*, lane->gate, (uint32_t*)NULL);
    }
    lane->oldest = done;
  }
  _anyverbs_soft_leave(gate);
  return count;
}

_ANYVERBS_SOFT_INLINE int _anyverbs_soft_post_send(struct ibv_qp* qp, struct ibv_send_wr* wr,
                                                   struct ibv_send_wr** bad_wr) {
  return _anyverbs_soft_post_express(qp, wr) ? 0 : qp->context->ops.post_send(qp, wr, bad_wr);
}

_ANYVERBS_SOFT_INLINE int _anyverbs_soft_post_recv(struct ibv_qp* qp, struct ibv_recv_wr* wr,
                                                   struct ibv_recv_wr** bad_wr) {
  return qp->context->ops.post_recv(qp, wr, bad_wr);
}

_ANYVERBS_SOFT_INLINE int _anyverbs_soft_poll_cq(struct ibv_cq* cq, int room, struct ibv_wc* wc) {
  const int count = _anyverbs_soft_poll_express(cq, room, wc);
  return count != 0 ? count : cq->context->ops.poll_cq(cq, room, wc);
}

#endif
