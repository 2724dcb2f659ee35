#include "adapter.h"

#include <algorithm>
#include <cstring>

#include "dispatcher.h"
#include "service_point.h"

namespace anyverbs::dapl {
namespace {

constexpr DAT_COUNT kHasLowWatermark = 0x001;
constexpr DAT_COUNT kHasOutstandingCount = 0x10;

}  // namespace

DAT_RETURN check_private_data(int position, DAT_COUNT size, const void* data, DAT_COUNT most) {
  if (size < 0 || size > most) return bad_argument(position, "the private data is too long");
  if (size != 0 && data == nullptr) return bad_argument(position + 1, "the private data is null");
  return DAT_SUCCESS;
}

Adapter::Adapter(std::string name, Opened opened)
    : Object{*this},
      name_{std::move(name)},
      device_{std::move(opened.device)},
      address_{opened.address},
      extensions_{{"DAT_EXTENSION_INTERFACE", "TRUE"}} {
  if (device_->is_soft()) extensions_.push_back({DAT_IB_ATTR_IMMED_DATA, "TRUE"});
  if (has_atomics()) {
    extensions_.push_back({DAT_IB_ATTR_FETCH_AND_ADD, "TRUE"});
    extensions_.push_back({DAT_IB_ATTR_CMP_AND_SWAP, "TRUE"});
  }
}

DAT_RETURN Adapter::start(DAT_COUNT async_length, bool wants_dispatcher) {
  const bool listens = device_->on_event([this](ibv_event_type type) {
    if (type == IBV_EVENT_DEVICE_FATAL) {
      report(DAT_ASYNC_ERROR_IA_CATASTROPHIC, handle(), DAT_IA_CATASTROPHIC_ERROR);
    }
  });
  if (!listens) return status_of(ENOMEM);
  if (!wants_dispatcher) return DAT_SUCCESS;
  return Dispatcher::create(*this, std::max(async_length, 1), DAT_EVD_ASYNC_FLAG,
                            own_async_dispatcher_);
}

bool Adapter::has_objects() const {
  const auto is_ours = [this](DAT_HANDLE each) {
    return each == own_async_dispatcher_ || each == idle_dispatcher_ ||
           find<ConnectionRequest>(each) != nullptr;
  };
  return !std::ranges::all_of(dependent_handles(), is_ours);
}

void Adapter::offer_async_dispatcher(DAT_EVD_HANDLE handle) {
  if (find<Dispatcher>(async_dispatcher_) == nullptr) async_dispatcher_ = handle;
}

void Adapter::report(DAT_EVENT_NUMBER what, DAT_HANDLE subject, DAT_COUNT reason) {
  Dispatcher* const errors = find<Dispatcher>(async_dispatcher_);
  if (errors != nullptr && !errors->is_full()) {
    errors->post(what, {.asynch_error_event_data = {subject, reason}});
  }
}

Dispatcher* Adapter::idle_dispatcher() {
  if (idle_dispatcher_ == DAT_HANDLE_NULL) {
    Dispatcher::create(*this, 1, DAT_EVD_DTO_FLAG, idle_dispatcher_);
  }
  return find<Dispatcher>(idle_dispatcher_);
}

void Adapter::describe(DAT_IA_ATTR& attributes) {
  const ibv_device_attr& limits = device_->limits();
  const std::uint32_t message_bytes = device_->port().max_msg_sz;
  attributes = {.vendor_name = "AnyVerbs",
                .hardware_version_major = limits.hw_ver,
                .ia_address_ptr = address_.native(),
                .max_eps = limits.max_qp,
                .max_dto_per_ep = limits.max_qp_wr - Endpoint::kSpareRequests,
                .max_rdma_read_per_ep_in = limits.max_qp_rd_atom,
                .max_rdma_read_per_ep_out = limits.max_qp_init_rd_atom,
                .max_evds = limits.max_cq,
                .max_evd_qlen = limits.max_cqe - 1,
                .max_iov_segments_per_dto = limits.max_sge,
                .max_lmrs = limits.max_mr,
                .max_lmr_block_size = static_cast<DAT_SEG_LENGTH>(
                    std::min<std::uint64_t>(limits.max_mr_size, UINT32_MAX)),
                .max_lmr_virtual_address = UINT64_MAX,
                .max_pzs = limits.max_pd,
                .max_message_size = message_bytes,
                .max_rdma_size = message_bytes,
                .max_rmrs = limits.max_mw,
                .max_rmr_target_address = UINT64_MAX,
                .max_srqs = limits.max_srq,
                .max_ep_per_srq = limits.max_srq != 0 ? limits.max_qp : 0,
                .max_recv_per_srq = limits.max_srq_wr,
                .max_iov_segments_per_rdma_read = limits.max_sge_rd,
                .max_iov_segments_per_rdma_write = limits.max_sge,
                .max_rdma_read_in = std::max(limits.max_res_rd_atom, limits.max_qp_rd_atom),
                .max_rdma_read_out = std::max(limits.max_res_rd_atom, limits.max_qp_init_rd_atom),
                .max_rdma_read_per_ep_in_guaranteed = DAT_TRUE,
                .max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
                .extension_supported = DAT_EXTENSION_IB,
                .extension_version = DAT_IB_EXTENSION_VERSION};
  name_.copy(attributes.adapter_name, DAT_NAME_MAX_LENGTH - 1);
}

void Adapter::describe(DAT_PROVIDER_ATTR& attributes) {
  const bool shares = device_->limits().max_srq != 0;
  attributes = {.provider_name = "AnyVerbs",
                .provider_version_major = DAT_VERSION_MAJOR,
                .dapl_version_major = DAT_VERSION_MAJOR,
                .dapl_version_minor = DAT_VERSION_MINOR,
                .lmr_mem_types_supported = DAT_MEM_TYPE_LMR,  // A set, in which VIRTUAL is zero.
                .iov_ownership_on_return = DAT_IOV_CONSUMER,
                .completion_flags_supported = static_cast<DAT_COMPLETION_FLAGS>(
                    DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |
                    DAT_COMPLETION_BARRIER_FENCE_FLAG),
                .is_thread_safe = DAT_TRUE,
                .max_private_data_size = kRequestDataBytes,
                .ep_creator = DAT_PSP_CREATES_EP_IFASKED,
                .pz_support = DAT_PZ_UNIQUE,
                .optimal_buffer_alignment = DAT_OPTIMAL_ALIGNMENT,
                .srq_supported = shares ? DAT_TRUE : DAT_FALSE,
                .srq_watermarks_supported = shares ? kHasLowWatermark : 0,
                .srq_info_supported = shares ? kHasOutstandingCount : 0,
                .rmr_scope_supported = device_->is_soft() ? DAT_RMR_SCOPE_ANY : DAT_RMR_SCOPE_PZ,
                .num_provider_specific_attr = static_cast<DAT_COUNT>(extensions_.size()),
                .provider_specific_attr = extensions_.data()};
  for (auto& row : attributes.evd_stream_merging_supported) std::ranges::fill(row, DAT_TRUE);
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

DAT_RETURN dat_ia_openv(const char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                        DAT_BOOLEAN /*thread_safe*/) {
  if (name == nullptr || strnlen(name, DAT_NAME_MAX_LENGTH) == DAT_NAME_MAX_LENGTH) {
    return bad_argument(1, "the name is null or too long");
  }
  if (async_evd == nullptr || ia == nullptr) {
    return bad_argument(ia == nullptr ? 4 : 3, "there is nowhere to put a handle");
  }
  if (major != DAT_VERSION_MAJOR || minor != DAT_VERSION_MINOR) {
    return anyverbs::frontend::refuse(
        failure(DAT_PROVIDER_NOT_FOUND,
                major != DAT_VERSION_MAJOR ? DAT_MAJOR_NOT_FOUND : DAT_MINOR_NOT_FOUND),
        "this is DAPL 2.0");
  }
  return control_call([&]() -> DAT_RETURN {
    Opened opened;
    if (const DAT_RETURN status = open_by_name(name, opened)) return status;
    Adapter& adapter = Resource::publish(std::make_shared<Adapter>(name, std::move(opened)));
    const bool wants_dispatcher = *async_evd != DAT_EVD_ASYNC_EXISTS;
    if (const DAT_RETURN status = adapter.start(async_length, wants_dispatcher)) {
      adapter.destroy();
      return status;
    }
    *async_evd = wants_dispatcher ? adapter.async_dispatcher() : DAT_EVD_OUT_OF_SCOPE;
    *ia = adapter.handle();
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK adapter_mask,
                        DAT_IA_ATTR* attributes, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    if (adapter_mask != 0 && attributes == nullptr) return bad_argument(4, "it is null");
    if (provider_mask != 0 && provider == nullptr) return bad_argument(6, "it is null");
    if (async_evd != nullptr) *async_evd = adapter.async_dispatcher();
    if (adapter_mask != 0) adapter.describe(*attributes);
    if (provider_mask != 0) adapter.describe(*provider);
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG) {
      return bad_argument(2, "the flags are unknown");
    }
    if (flags == DAT_CLOSE_GRACEFUL_FLAG && adapter.has_objects()) {
      return bad_state(DAT_INVALID_STATE_IA_IN_USE, "the adapter still has objects");
    }
    adapter.destroy();
    return DAT_SUCCESS;
  });
}
