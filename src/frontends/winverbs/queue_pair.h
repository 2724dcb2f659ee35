#pragma once

#include <vector>

#include "common/queue_pair.h"
#include "completion_queue.h"
#include "domain.h"
#include "shared_queue.h"

namespace anyverbs::winverbs {

// What both kinds of queue pair are.
class Pair {
 public:
  explicit Pair(Domain& domain) : domain_{hold(domain)} {}
  HRESULT open(const WV_QP_CREATE* wanted, bool for_datagrams);
  Domain& domain() const { return *domain_; }
  frontend::QueuePair& core() { return core_; }

 protected:
  ibv_qp* verbs() const { return core_.verbs(); }
  HRESULT query(WV_QP_ATTRIBUTES* attributes) const;
  HRESULT modify(const WV_QP_ATTRIBUTES* attributes, DWORD options);
  HRESULT post_receive(UINT64 id, const WV_SGE* segments, SIZE_T count) const;

 private:
  HRESULT take_queues(const WV_QP_CREATE& wanted);
  HRESULT check_fixed(const WV_QP_ATTRIBUTES& attributes, DWORD options) const;

  std::shared_ptr<Domain> domain_;
  std::shared_ptr<CompletionQueue> sends_;
  std::shared_ptr<CompletionQueue> receives_;
  std::shared_ptr<SharedQueue> shared_;
  frontend::QueuePair core_;
  ibv_qp_cap capacity_{};
  WV_QP_TYPE type_ = WvQpTypeRc;
  DWORD flags_ = 0;
};

template <class Interface, const IID& kIid>
class PairWith : public Overlapped<Interface, IID_IWVQueuePair, kIid>, public Pair {
 public:
  explicit PairWith(Domain& owner)
      : Overlapped<Interface, IID_IWVQueuePair, kIid>{owner.file()}, Pair{owner} {}

  HRESULT Query(WV_QP_ATTRIBUTES* attributes) final {
    return controlled([&] { return query(attributes); });
  }
  HRESULT Modify(WV_QP_ATTRIBUTES* attributes, DWORD options, OVERLAPPED* overlapped) final {
    return this->controlled_request(overlapped,
                                    [&](OVERLAPPED&) { return modify(attributes, options); });
  }
  HRESULT PostReceive(UINT64 id, WV_SGE* segments, SIZE_T count) final {
    return post_receive(id, segments, count);
  }
};

class ConnectQueuePair final : public PairWith<IWVConnectQueuePair, IID_IWVConnectQueuePair> {
 public:
  using PairWith::PairWith;

  HRESULT PostSend(WV_SEND_REQUEST* requests, WV_SEND_REQUEST** failed) override;
  HRESULT Send(UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags, NET32 immediate) override;
  HRESULT Read(UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags, NET64 address,
               NET32 rkey) override;
  HRESULT Write(UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags, NET32 immediate,
                NET64 address, NET32 rkey) override;
  HRESULT CompareExchange(UINT64 id, WV_SGE* old_value, DWORD flags, NET64 compare, NET64 exchange,
                          NET64 address, NET32 rkey) override;
  HRESULT FetchAdd(UINT64 id, WV_SGE* old_value, DWORD flags, NET64 addend, NET64 address,
                   NET32 rkey) override;
  HRESULT BindMemoryWindow(IWVMemoryWindow* window, UINT64 id, UINT32 lkey, DWORD access,
                           DWORD flags, const VOID* buffer, SIZE_T bytes, NET32* rkey) override;
};

class DatagramQueuePair final : public PairWith<IWVDatagramQueuePair, IID_IWVDatagramQueuePair> {
 public:
  using PairWith::PairWith;
  ~DatagramQueuePair() override;

  HRESULT PostSend(WV_SEND_REQUEST* requests, WV_SEND_REQUEST** failed) override;
  HRESULT Send(UINT64 id, ULONG_PTR address_key, WV_SGE* segment, DWORD flags, NET32 qpn,
               NET32 qkey) override;
  HRESULT SendMessage(WV_SEND_DATAGRAM* message) override;
  HRESULT AttachMulticast(WV_GID* group, NET16 lid, OVERLAPPED* overlapped) override;
  HRESULT DetachMulticast(WV_GID* group, NET16 lid, OVERLAPPED* overlapped) override;

 private:
  std::vector<ibv_gid> groups_;  // Verbs destroys no queue pair that is attached.
};

}  // namespace anyverbs::winverbs
