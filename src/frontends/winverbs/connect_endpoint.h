#pragma once

#include "endpoint.h"
#include "queue_pair.h"

namespace anyverbs::winverbs {

class ConnectEndpoint final
    : public EndpointWith<IWVConnectEndpoint, IID_IWVConnectEndpoint, RDMA_PS_TCP> {
 public:
  using EndpointWith::EndpointWith;

  HRESULT Connect(IWVConnectQueuePair* pair, const SOCKADDR* peer, WV_CONNECT_PARAM* offer,
                  OVERLAPPED* overlapped) override;
  HRESULT Accept(IWVConnectQueuePair* pair, WV_CONNECT_PARAM* offer,
                 OVERLAPPED* overlapped) override;
  HRESULT Disconnect(OVERLAPPED* overlapped) override;
  HRESULT NotifyDisconnect(OVERLAPPED* overlapped) override;
  HRESULT Query(WV_CONNECT_ATTRIBUTES* attributes) override;

 private:
  HRESULT move_to(const frontend::Device& device);
  HRESULT confirm(const ConnectQueuePair* pair);
  void on_news(News news) override;
  void cancel() override;

  std::shared_ptr<ConnectQueuePair> pair_;
  bool was_connected_ = false;
  Requests connecting_;  // Or accepting.
  Requests disconnecting_;
  Requests watching_;
};

}  // namespace anyverbs::winverbs
