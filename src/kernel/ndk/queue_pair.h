#pragma once

#include "engine/queue_pair.h"
#include "ndk/domain.h"

namespace anyverbs::ndk {

class Connector;

class QueuePair final : public Faced<QueuePair, NDK_QP, NdkObjectTypeQp>, public engine::QueuePair {
 public:
  static const NDK_QP_DISPATCH kDispatch;

  QueuePair(Domain& domain, const engine::QpSetup& setup, void* context);
  ~QueuePair() override;
  NTSTATUS open();

  void* context() const { return context_; }
  // `position` counts the requests that were posted before.
  bool has_yet_to_finish(std::uint32_t position) const {
    return posted_ - position - 1 < unfinished_sends();
  }

  // For its connector.
  bool is_unused() const {
    return connector_ == nullptr && attributes().state == engine::QpState::kInit;
  }
  void set_connector(Connector* connector) { connector_ = connector; }
  NTSTATUS connect(const cm::Connection& connection, std::uint32_t receive_psn,
                   std::uint8_t reads_in, std::uint8_t reads_out);
  void flush();
  void on_failed();
  void on_packet();

  void cancel() override { flush(); }

 private:
  NTSTATUS post(engine::SendRequest& request, void* context, const NDK_SGE* sges, ULONG count,
                ULONG flags);
  Status post_joined(const engine::SendRequest& request, std::span<const NDK_SGE> sges);
  NTSTATUS post_binding(void* context, ListedRegion& subject, engine::Binding binding, ULONG flags);
  NTSTATUS refuse(NTSTATUS status);

  NTSTATUS send(void* context, const NDK_SGE* sges, ULONG count, ULONG flags);
  NTSTATUS send_and_invalidate(void* context, const NDK_SGE* sges, ULONG count, ULONG flags,
                               UINT32 token);
  template <wire::Operation kOperation>
  NTSTATUS transfer(void* context, const NDK_SGE* sges, ULONG count, UINT64 address, UINT32 token,
                    ULONG flags);
  NTSTATUS await_message(void* context, const NDK_SGE* sges, ULONG count);
  NTSTATUS bind(void* context, NDK_MR* mr, NDK_MW* mw, void* address, SIZE_T bytes, ULONG flags);
  NTSTATUS fast_register(void* context, NDK_MR* mr, ULONG page_count,
                         const NDK_LOGICAL_ADDRESS* pages, ULONG offset, SIZE_T bytes,
                         void* address, ULONG flags);
  NTSTATUS invalidate(void* context, NDK_OBJECT_HEADER* subject, ULONG flags);

  void* context_;
  Connector* connector_ = nullptr;
  Links::Link* link_ = nullptr;
  std::uint32_t posted_ = 0;
  bool is_open_ = false;
  bool is_flushing_ = false;
};

}  // namespace anyverbs::ndk
