/*
 * Posting and polling on the netdirect device, for the direct build and for libibverbs itself.
 * Programs include <infiniband/verbs.h>; nothing here is theirs to use.
 *
 * A request that is in order goes straight to the NetworkDirect provider, and a success straight
 * back: no lock, no allocation, and nothing remembered. libibverbs resumes whatever else comes.
 */
#ifndef ANYVERBS_DIRECT_NETDIRECT_H
#define ANYVERBS_DIRECT_NETDIRECT_H

#include <infiniband/verbs/completion.h>
#include <infiniband/verbs/work_request.h>

#ifndef _WIN64
#error "The netdirect device exists only on 64-bit Windows."
#endif

/* An acquiring load. Microsoft's compiler makes a volatile one so on x86-64. */
#ifdef __GNUC__
#define _ANYVERBS_ND_LOAD(type, place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define _ANYVERBS_ND_RARELY(condition) __builtin_expect(condition, 0)
#else
#define _ANYVERBS_ND_LOAD(type, place) (*(type const volatile*)&(place))
#define _ANYVERBS_ND_RARELY(condition) (condition)
#endif

/* The provider, without the headers of Windows. */

enum {
  _ANYVERBS_ND_SUCCESS = 0,
  _ANYVERBS_ND_NOT_TRIED = 0x103, /* ND_PENDING, which no post returns. */
  _ANYVERBS_ND_READ_FLAGS = 0x03,
  _ANYVERBS_ND_WRITE_FLAGS = 0x23,
  _ANYVERBS_ND_BATCH = 32, /* Results that are taken in one call. */
  _ANYVERBS_ND_KEY_BITS = 17
};

struct _anyverbs_nd_result {
  int32_t status;
  uint32_t bytes;
  uint64_t qp_tag; /* A slot in its low 16 bits, and the queue pair's number in its high 32. */
  uint64_t wr_id;
  uint32_t type;
};

struct _anyverbs_nd_pair;
typedef int32_t _anyverbs_nd_transfer(struct _anyverbs_nd_pair* self, uint64_t wr_id,
                                      const struct ibv_sge* segments, int count, uint64_t address,
                                      uint32_t token, uint32_t flags);

struct _anyverbs_nd_pair_calls {
  void* before_send[4];
  int32_t (*send)(struct _anyverbs_nd_pair* self, uint64_t wr_id, const struct ibv_sge* segments,
                  int count, uint32_t flags);
  int32_t (*receive)(struct _anyverbs_nd_pair* self, uint64_t wr_id, const struct ibv_sge* segments,
                     int count);
  void* before_read[2];
  _anyverbs_nd_transfer* read_remote;
  _anyverbs_nd_transfer* write_remote;
};

/* An IND2QueuePair. */
struct _anyverbs_nd_pair {
  const struct _anyverbs_nd_pair_calls* calls;
};

struct _anyverbs_nd_queue;
struct _anyverbs_nd_queue_calls {
  void* before_get_results[8];
  uint32_t (*get_results)(struct _anyverbs_nd_queue* self, struct _anyverbs_nd_result* results,
                          int room);
};

/* An IND2CompletionQueue. */
struct _anyverbs_nd_queue {
  const struct _anyverbs_nd_queue_calls* calls;
};

/* What libibverbs keeps. */

/* A region, in a hash table by lkey. A tag is the lkey, with the protection domain above it. */
struct _anyverbs_nd_key {
  uint64_t tags[2]; /* For reading and for writing. Zero allows nothing. */
  uint64_t start;
  uint64_t end;
};

/* This lies just before its ibv_qp. */
struct _anyverbs_nd_qp {
  const struct _anyverbs_nd_key* keys;
  /* Each is null while libibverbs must see that queue's requests. */
  struct _anyverbs_nd_pair* sender;
  struct _anyverbs_nd_pair* receiver;
  uint64_t domain;
  struct ibv_qp_cap capacity;
  uint8_t flags[16]; /* The provider's, by send_flags. */
  /* `status` is what has come of the first request so far. */
  int (*resume_send)(struct ibv_qp* qp, struct ibv_send_wr* wr, struct ibv_send_wr** bad_wr,
                     int32_t status);
  int (*resume_recv)(struct ibv_qp* qp, struct ibv_recv_wr* wr, struct ibv_recv_wr** bad_wr,
                     int32_t status);
};

/* This lies just before its ibv_cq. */
struct _anyverbs_nd_cq {
  struct _anyverbs_nd_queue* provider; /* Null while libibverbs must see the polls. */
  const uint64_t* tags;                /* By slot. A result with any other is stale. */
  /* The results from `next` to `end` have been taken from the provider, and come first. */
  int (*resume_poll)(struct ibv_cq* cq, int room, struct ibv_wc* wc,
                     const struct _anyverbs_nd_result* next, const struct _anyverbs_nd_result* end);
};

static inline uint32_t _anyverbs_nd_home(uint32_t lkey) {
  return lkey * 0x9E3779B1U >> (32 - _ANYVERBS_ND_KEY_BITS);
}

/* No region is in the upper half of the addresses. A signed comparison keeps a segment out of it
 * too, so that its end cannot wrap. */
static inline int _anyverbs_nd_covers(const struct _anyverbs_nd_key* key,
                                      const struct ibv_sge* segment, uint64_t tag, int writes) {
  return _ANYVERBS_ND_LOAD(uint64_t, key->tags[writes]) == tag &&
         (int64_t)segment->addr >= (int64_t)key->start &&
         segment->addr + segment->length <= key->end;
}

/* Looks only where nearly every key is. There must be a segment. */
static inline int _anyverbs_nd_cover_at_home(const struct _anyverbs_nd_qp* qp,
                                             const struct ibv_sge* segment, int count, int writes) {
  const struct ibv_sge* const end = segment + (uint32_t)count;
  do {
    const struct _anyverbs_nd_key* const key = qp->keys + _anyverbs_nd_home(segment->lkey);
    if (_ANYVERBS_ND_RARELY(
            !_anyverbs_nd_covers(key, segment, qp->domain | segment->lkey, writes))) {
      return 0;
    }
  } while (++segment != end);
  return 1;
}

/* A remote token is an rkey in network byte order. */
static inline uint32_t _anyverbs_nd_swap(uint32_t key) {
  return key << 24 | (key & 0xFF00U) << 8 | (key >> 8 & 0xFF00U) | key >> 24;
}

static inline uint32_t _anyverbs_nd_flags(const struct _anyverbs_nd_qp* qp, unsigned send_flags) {
  return qp->flags[send_flags % sizeof qp->flags];
}

static inline int32_t _anyverbs_nd_send(struct _anyverbs_nd_pair* pair, uint64_t wr_id,
                                        const struct ibv_send_wr* wr, uint32_t flags) {
  return pair->calls->send(pair, wr_id, wr->sg_list, wr->num_sge, flags);
}

static inline int32_t _anyverbs_nd_write(struct _anyverbs_nd_pair* pair, uint64_t wr_id,
                                         const struct ibv_send_wr* wr, uint32_t flags) {
  return pair->calls->write_remote(pair, wr_id, wr->sg_list, wr->num_sge, wr->wr.rdma.remote_addr,
                                   _anyverbs_nd_swap(wr->wr.rdma.rkey),
                                   flags & _ANYVERBS_ND_WRITE_FLAGS);
}

static inline int32_t _anyverbs_nd_read(struct _anyverbs_nd_pair* pair, uint64_t wr_id,
                                        const struct ibv_send_wr* wr, uint32_t flags) {
  return pair->calls->read_remote(pair, wr_id, wr->sg_list, wr->num_sge, wr->wr.rdma.remote_addr,
                                  _anyverbs_nd_swap(wr->wr.rdma.rkey),
                                  flags & _ANYVERBS_ND_READ_FLAGS);
}

static inline int _anyverbs_nd_may_gather(const struct _anyverbs_nd_qp* qp,
                                          const struct ibv_send_wr* wr) {
  return _ANYVERBS_ND_RARELY((wr->send_flags & IBV_SEND_INLINE) != 0) ||
         _anyverbs_nd_cover_at_home(qp, wr->sg_list, wr->num_sge, 0);
}

static inline int32_t _anyverbs_nd_try_send(const struct _anyverbs_nd_qp* qp,
                                            const struct ibv_send_wr* wr) {
  struct _anyverbs_nd_pair* const pair = _ANYVERBS_ND_LOAD(struct _anyverbs_nd_pair*, qp->sender);
  if (_ANYVERBS_ND_RARELY(!pair || (uint32_t)wr->num_sge - 1 >= qp->capacity.max_send_sge)) {
    return _ANYVERBS_ND_NOT_TRIED;
  }
  if (wr->opcode == IBV_WR_RDMA_WRITE) {
    if (!_anyverbs_nd_may_gather(qp, wr)) return _ANYVERBS_ND_NOT_TRIED;
    return _anyverbs_nd_write(pair, wr->wr_id, wr, _anyverbs_nd_flags(qp, wr->send_flags));
  }
  if (wr->opcode == IBV_WR_SEND) {
    if (!_anyverbs_nd_may_gather(qp, wr)) return _ANYVERBS_ND_NOT_TRIED;
    return _anyverbs_nd_send(pair, wr->wr_id, wr, _anyverbs_nd_flags(qp, wr->send_flags));
  }
  if (_ANYVERBS_ND_RARELY(wr->opcode != IBV_WR_RDMA_READ) ||
      !_anyverbs_nd_cover_at_home(qp, wr->sg_list, wr->num_sge, 1)) {
    return _ANYVERBS_ND_NOT_TRIED;
  }
  return _anyverbs_nd_read(pair, wr->wr_id, wr, _anyverbs_nd_flags(qp, wr->send_flags));
}

static inline int32_t _anyverbs_nd_try_recv(const struct _anyverbs_nd_qp* qp,
                                            const struct ibv_recv_wr* wr) {
  struct _anyverbs_nd_pair* const pair = _ANYVERBS_ND_LOAD(struct _anyverbs_nd_pair*, qp->receiver);
  if (_ANYVERBS_ND_RARELY(!pair || (uint32_t)wr->num_sge - 1 >= qp->capacity.max_recv_sge) ||
      !_anyverbs_nd_cover_at_home(qp, wr->sg_list, wr->num_sge, 1)) {
    return _ANYVERBS_ND_NOT_TRIED;
  }
  return pair->calls->receive(pair, wr->wr_id, wr->sg_list, wr->num_sge);
}

/* The queue pair may have failed meanwhile, in which case the request has missed the flush. */
static inline int _anyverbs_netdirect_post_send(struct ibv_qp* qp, struct ibv_send_wr* wr,
                                                struct ibv_send_wr** bad_wr) {
  const struct _anyverbs_nd_qp* const own = (const struct _anyverbs_nd_qp*)qp - 1;
  for (; wr; wr = wr->next) {
    const int32_t status = _anyverbs_nd_try_send(own, wr);
    if (_ANYVERBS_ND_RARELY(status != _ANYVERBS_ND_SUCCESS ||
                            !_ANYVERBS_ND_LOAD(struct _anyverbs_nd_pair*, own->sender))) {
      return own->resume_send(qp, wr, bad_wr, status);
    }
  }
  return 0;
}

static inline int _anyverbs_netdirect_post_recv(struct ibv_qp* qp, struct ibv_recv_wr* wr,
                                                struct ibv_recv_wr** bad_wr) {
  const struct _anyverbs_nd_qp* const own = (const struct _anyverbs_nd_qp*)qp - 1;
  for (; wr; wr = wr->next) {
    const int32_t status = _anyverbs_nd_try_recv(own, wr);
    if (_ANYVERBS_ND_RARELY(status != _ANYVERBS_ND_SUCCESS ||
                            !_ANYVERBS_ND_LOAD(struct _anyverbs_nd_pair*, own->receiver))) {
      return own->resume_recv(qp, wr, bad_wr, status);
    }
  }
  return 0;
}

static inline int _anyverbs_nd_is_current(const uint64_t* tags, uint64_t tag) {
  return _ANYVERBS_ND_LOAD(uint64_t, tags[tag & 0xFFFF]) == tag;
}

static inline int _anyverbs_nd_is_plain(const uint64_t* tags,
                                        const struct _anyverbs_nd_result* result) {
  return result->status == _ANYVERBS_ND_SUCCESS && _anyverbs_nd_is_current(tags, result->qp_tag);
}

/* Leaves out what a failure changes. */
static inline void _anyverbs_nd_translate(const struct _anyverbs_nd_result* result,
                                          struct ibv_wc* wc) {
  static const uint8_t opcodes[8] = {IBV_WC_RECV,      IBV_WC_SEND,      IBV_WC_BIND_MW,
                                     IBV_WC_LOCAL_INV, IBV_WC_RDMA_READ, IBV_WC_RDMA_WRITE};
  const uint64_t tag = result->qp_tag;
  memset(wc, 0, sizeof *wc);
  wc->wr_id = result->wr_id;
  wc->opcode = (enum ibv_wc_opcode)opcodes[result->type % sizeof opcodes];
  wc->byte_len = result->bytes;
  wc->qp_num = (uint32_t)(tag >> 32);
}

static inline int _anyverbs_netdirect_poll_cq(struct ibv_cq* cq, int room, struct ibv_wc* wc) {
  const struct _anyverbs_nd_cq* const own = (const struct _anyverbs_nd_cq*)cq - 1;
  struct _anyverbs_nd_queue* const provider =
      _ANYVERBS_ND_LOAD(struct _anyverbs_nd_queue*, own->provider);
  struct _anyverbs_nd_result results[_ANYVERBS_ND_BATCH];
  const struct _anyverbs_nd_result* next = results;
  const struct _anyverbs_nd_result* end;
  const uint64_t* tags;
  int count;
  if (_ANYVERBS_ND_RARELY(!provider || room <= 0))
    return own->resume_poll(cq, room, wc, NULL, NULL);
  count = (int)provider->calls->get_results(provider, results,
                                            room < _ANYVERBS_ND_BATCH ? room : _ANYVERBS_ND_BATCH);
  if (count == 0) return 0;
  end = results + count;
  tags = own->tags;
  while (!_ANYVERBS_ND_RARELY(!_anyverbs_nd_is_plain(tags, next))) {
    _anyverbs_nd_translate(next++, wc++);
    if (next != end) continue;
    if (_ANYVERBS_ND_RARELY(count == _ANYVERBS_ND_BATCH)) break;
    return count;
  }
  count = (int)(next - results);
  return count + own->resume_poll(cq, room - count, wc, next, end);
}

#endif
