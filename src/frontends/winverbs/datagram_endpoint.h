#pragma once

#include <deque>

#include "endpoint.h"

namespace anyverbs::winverbs {

class DatagramEndpoint final
    : public EndpointWith<IWVDatagramEndpoint, IID_IWVDatagramEndpoint, RDMA_PS_UDP> {
 public:
  using EndpointWith::EndpointWith;

  HRESULT Lookup(const SOCKADDR* peer, const VOID* data, SIZE_T bytes,
                 OVERLAPPED* overlapped) override;
  HRESULT Accept(WV_DATAGRAM_PARAM* answer, OVERLAPPED* overlapped) override;
  HRESULT JoinMulticast(const SOCKADDR* group, OVERLAPPED* overlapped) override;
  HRESULT LeaveMulticast(const SOCKADDR* group, OVERLAPPED* overlapped) override;
  HRESULT Query(WV_DATAGRAM_ATTRIBUTES* attributes) override;

 private:
  struct Join {
    Address group;
    OVERLAPPED* request;
  };

  void on_news(News news) override;
  void cancel() override;

  Requests looking_;
  std::deque<Join> joining_;  // They end in this order.
};

}  // namespace anyverbs::winverbs
