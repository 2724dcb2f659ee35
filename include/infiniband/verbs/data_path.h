/* Posting and polling. A direct build has its device's own code here. */
#ifndef INFINIBAND_VERBS_DATA_PATH_H
#define INFINIBAND_VERBS_DATA_PATH_H

#include <infiniband/verbs/completion.h>
#include <infiniband/verbs/work_request.h>

#ifdef ANYVERBS_DIRECT
#include <anyverbs/direct/select.h>
#define _IBV_DATA_PATH(object, call) _ANYVERBS_DIRECT_CALL(call)
#else
#define _IBV_DATA_PATH(object, call) (object)->context->ops.call
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Both return an errno value. The requests before *bad_wr were posted; the rest were not. */
static inline int ibv_post_send(struct ibv_qp* qp, struct ibv_send_wr* wr,
                                struct ibv_send_wr** bad_wr) {
  return _IBV_DATA_PATH(qp, post_send)(qp, wr, bad_wr);
}

static inline int ibv_post_recv(struct ibv_qp* qp, struct ibv_recv_wr* wr,
                                struct ibv_recv_wr** bad_wr) {
  return _IBV_DATA_PATH(qp, post_recv)(qp, wr, bad_wr);
}

/* Returns how many completions it stored, or a negative number. */
static inline int ibv_poll_cq(struct ibv_cq* cq, int num_entries, struct ibv_wc* wc) {
  return _IBV_DATA_PATH(cq, poll_cq)(cq, num_entries, wc);
}

#ifdef __cplusplus
}
#endif

/*
 * A compiler inlines so much only into a function's sole caller. It cannot be forced to, since a
 * program may take the function's address; so calls go straight to what can be.
 */
#ifdef ANYVERBS_DIRECT
#define ibv_post_send(...) _ANYVERBS_DIRECT_CALL(post_send)(__VA_ARGS__)
#define ibv_post_recv(...) _ANYVERBS_DIRECT_CALL(post_recv)(__VA_ARGS__)
#define ibv_poll_cq(...) _ANYVERBS_DIRECT_CALL(poll_cq)(__VA_ARGS__)
#endif

#endif
