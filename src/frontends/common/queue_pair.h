// A verbs queue pair, with the leniency that other interfaces have. Calls give errno values.
#pragma once

#include <array>
#include <cstddef>

#include "common/completion_queue.h"

namespace anyverbs::frontend {

class QueuePair {
 public:
  QueuePair() = default;
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  ~QueuePair() { close(); }

  // The queues must outlast it, and give `owner` for its entries. `shape.cap` is brought up to
  // date.
  int open(ibv_pd& domain, ibv_qp_init_attr& shape, CompletionQueue& sends,
           CompletionQueue& receives, void* owner);
  void close();
  ibv_qp* verbs() const { return pair_.get(); }

  int query(ibv_qp_attr& attributes, ibv_qp_init_attr& shape) const;
  ibv_qp_state state() const;
  // Unlike verbs, this passes over fields in `mask` that the transition does not take, and uses
  // those that it needs whether or not `mask` names them.
  int modify(ibv_qp_attr attributes, int mask);
  // Enters the error state, once what has arrived has been taken in: on one host, the peer's
  // farewell can overtake its last message and its last acknowledgement.
  void flush();

 private:
  Owned<ibv_qp> pair_;
  std::array<CompletionQueue*, 2> queues_{};
};

// The scatter/gather entries of all the interfaces have the layout of verbs' own.
template <class Segment>
ibv_sge* as_verbs(const Segment* segments) {
  static_assert(sizeof(Segment) == sizeof(ibv_sge));
  return reinterpret_cast<ibv_sge*>(const_cast<Segment*>(segments));
}

// Posts a linked list of another interface's requests, several to a call. `translate` fills in one
// of verbs' and gives 0 or an errno value; `post` is ibv_post_send or its kin. On failure,
// `request` is the first that was not posted.
template <class Ours, class Theirs, class Translate, class Post>
int post_list(Theirs*& request, Theirs* Theirs::*next, Translate translate, Post post) {
  std::array<Ours, 16> batch;
  while (request != nullptr) {
    Theirs* rest = request;
    Ours* end = batch.data();
    int error = 0;
    for (; rest != nullptr && end != batch.data() + batch.size(); rest = rest->*next, ++end) {
      error = translate(*rest, *end);
      if (error != 0) break;
      end->next = end + 1;
    }
    if (end == batch.data()) return error;
    end[-1].next = nullptr;
    Ours* failed = batch.data();
    if (const int refusal = post(batch.data(), &failed)) [[unlikely]] {
      for (const Ours* posted = batch.data(); posted != failed; ++posted) request = request->*next;
      return refusal;
    }
    request = rest;
  }
  return 0;
}

}  // namespace anyverbs::frontend
