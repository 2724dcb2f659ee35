#pragma once

#include "engine/queue_pair.h"
#include "ndk/face.h"

namespace anyverbs::ndk {

// An engine::Region that leaves the table when it goes.
class ListedRegion : public engine::Region {
 public:
  explicit ListedRegion(engine::Regions& regions) : regions_{regions} {}
  ListedRegion(const ListedRegion&) = delete;
  ListedRegion& operator=(const ListedRegion&) = delete;
  ~ListedRegion() { unlist(); }

  bool is_listed() const { return is_listed_; }
  NTSTATUS list();
  void unlist();
  // A window or a fast region gets a new key as each bind is posted, before the engine has it.
  std::uint32_t token() const { return token_; }
  std::uint32_t next_token() const { return (token_ & ~0xFFU) | ((token_ + 1) & 0xFF); }
  void advance_token() { token_ = next_token(); }

 private:
  engine::Regions& regions_;
  bool is_listed_ = false;
  std::uint32_t token_ = 0;
};

class Window;

// A protection domain.
class Domain final : public Faced<Domain, NDK_PD, NdkObjectTypePd> {
 public:
  static const NDK_PD_DISPATCH kDispatch;

  explicit Domain(Adapter& adapter);
  NTSTATUS open();
  engine::Domain number() const { return everything_.grant.domain; }
  List<Window>& windows() { return windows_; }

 private:
  NTSTATUS create_mr(BOOLEAN is_fast, NDK_FN_CREATE_COMPLETION, void*, NDK_MR** created);
  NTSTATUS create_mw(NDK_FN_CREATE_COMPLETION, void*, NDK_MW** created);
  NTSTATUS create_srq(ULONG depth, ULONG max_sges, ULONG threshold,
                      NDK_FN_SRQ_NOTIFICATION_CALLBACK notify, void* notify_context,
                      GROUP_AFFINITY*, NDK_FN_CREATE_COMPLETION, void*, NDK_SRQ** created);
  NTSTATUS create_qp(NDK_CQ* receives, NDK_CQ* requests, void* context, ULONG receive_depth,
                     ULONG request_depth, ULONG receive_sges, ULONG request_sges,
                     ULONG inline_bytes, NDK_FN_CREATE_COMPLETION, void*, NDK_QP** created);
  NTSTATUS create_qp_with_srq(NDK_CQ* receives, NDK_CQ* requests, NDK_SRQ* shared, void* context,
                              ULONG request_depth, ULONG request_sges, ULONG inline_bytes,
                              NDK_FN_CREATE_COMPLETION, void*, NDK_QP** created);
  NTSTATUS create_pair(NDK_CQ* receives, NDK_CQ* requests, void* context, engine::QpSetup setup,
                       NDK_QP** created);
  void give_privileged_token(UINT32* token) { *token = everything_.grant.key; }

  ListedRegion everything_;  // All of system space, and for no peer.
  List<Window> windows_;
};

}  // namespace anyverbs::ndk
