#include "ndk/adapter.h"

#include <algorithm>
#include <cstring>

#include "ndk/completion_queue.h"
#include "ndk/connector.h"
#include "ndk/domain.h"
#include "ndk/listener.h"
#include "ndk/pages.h"

namespace anyverbs::ndk {
namespace {

// It takes no lock: the call is for PASSIVE_LEVEL alone, so `info` may be pageable.
NTSTATUS give_limits(NDK_ADAPTER*, NDK_ADAPTER_INFO* info, ULONG* bytes) {
  if (bytes == nullptr) return STATUS_INVALID_PARAMETER;
  // A consumer that was built with an older kit has room for all but the last field.
  const ULONG room = std::exchange(*bytes, ULONG{sizeof kLimits});
  if (room < offsetof(NDK_ADAPTER_INFO, RdmaTechnology) || info == nullptr) {
    return STATUS_BUFFER_TOO_SMALL;
  }
  *bytes = std::min(room, *bytes);
  std::memcpy(info, &kLimits, *bytes);
  return STATUS_SUCCESS;
}

// A page's logical address is its address in system space.
NTSTATUS build_mapping(NDK_ADAPTER*, MDL* mdl, SIZE_T bytes, NDK_FN_REQUEST_COMPLETION, void*,
                       NDK_LOGICAL_ADDRESS_MAPPING* mapping, ULONG* mapping_bytes,
                       ULONG* first_byte_offset) {
  if (mapping_bytes == nullptr || first_byte_offset == nullptr || !covers(mdl, bytes) ||
      bytes > kLimits.MaxRegistrationSize) {
    return STATUS_INVALID_PARAMETER;
  }
  const auto count = static_cast<ULONG>(page_count(*mdl, bytes));
  const auto needed = static_cast<ULONG>(offsetof(NDK_LOGICAL_ADDRESS_MAPPING, AdapterPageArray) +
                                         count * sizeof(NDK_LOGICAL_ADDRESS));
  if (std::exchange(*mapping_bytes, needed) < needed || mapping == nullptr) {
    return STATUS_BUFFER_TOO_SMALL;
  }
  mapping->AdapterContext = nullptr;
  mapping->AdapterPageCount = count;
  *first_byte_offset = MmGetMdlByteOffset(mdl);
  return list_pages(*mdl, bytes, reinterpret_cast<std::byte**>(mapping->AdapterPageArray));
}

// The mapping in system space ends with the MDL.
void release_mapping(NDK_ADAPTER*, NDK_LOGICAL_ADDRESS_MAPPING*) {}

}  // namespace

const NDK_ADAPTER_DISPATCH Adapter::kDispatch{no_extension,
                                              give_limits,
                                              Locked<&Adapter::create_cq>::call,
                                              Locked<&Adapter::create_pd>::call,
                                              Locked<&Adapter::create_shared_endpoint>::call,
                                              Locked<&Adapter::create_connector>::call,
                                              Locked<&Adapter::create_listener>::call,
                                              build_mapping,
                                              release_mapping};

Adapter::Adapter(Host& host, std::uint32_t interface_index, List<Adapter>& all)
    : Faced{host, nullptr}, interface_index_{interface_index} {
  all.push(in_host_);
}

// The callbacks of what is cancelled may still use and close any object, so nothing is freed until
// they have all returned.
void Adapter::shut_down() {
  KEVENT reached;
  KeInitializeEvent(&reached, SynchronizationEvent, FALSE);
  const NDK_FN_CLOSE_COMPLETION signal = [](void* event) {
    KeSetEvent(static_cast<KEVENT*>(event), IO_NO_INCREMENT, FALSE);
  };
  for (bool is_last = false; !is_last;) {
    {
      const Host::Call call{host()};
      shutting_down_ = true;
      in_host_.unlink();
      objects_.for_each([](Object& each) { each.cancel(); });
      is_last = true;
      objects_.for_each([&](Object& each) { is_last &= !host().callbacks().concern(each); });
      owe_callback();
      if (is_last) {
        objects_.for_each([](Object& each) {
          if (!each.is_closing()) each.discard_later();
        });
        close(signal, &reached);
      } else {
        barrier_ = {.plain = signal, .context = &reached};
      }
    }
    KeWaitForSingleObject(&reached, Executive, KernelMode, FALSE, nullptr);
  }
}

NTSTATUS Adapter::create_cq(ULONG depth, NDK_FN_CQ_NOTIFICATION_CALLBACK notify,
                            void* notify_context, GROUP_AFFINITY*, NDK_FN_CREATE_COMPLETION, void*,
                            NDK_CQ** created) {
  return hand_over(new CompletionQueue{*this, notify, notify_context}, created,
                   [&](CompletionQueue& queue) { return queue.resize(depth, nullptr, nullptr); });
}

NTSTATUS Adapter::create_pd(NDK_FN_CREATE_COMPLETION, void*, NDK_PD** created) {
  return hand_over(new Domain{*this}, created, [](Domain& domain) { return domain.open(); });
}

NTSTATUS Adapter::create_shared_endpoint(SOCKADDR* address, ULONG bytes, NDK_FN_CREATE_COMPLETION,
                                         void*, NDK_SHARED_ENDPOINT** created) {
  return hand_over(new SharedEndpoint{*this}, created,
                   [&](SharedEndpoint& endpoint) { return endpoint.open(address, bytes); });
}

NTSTATUS Adapter::create_connector(NDK_FN_CREATE_COMPLETION, void*, NDK_CONNECTOR** created) {
  return hand_over(new Connector{*this}, created);
}

NTSTATUS Adapter::create_listener(NDK_FN_CONNECT_EVENT_CALLBACK on_request, void* request_context,
                                  NDK_FN_CREATE_COMPLETION, void*, NDK_LISTENER** created) {
  if (on_request == nullptr) return STATUS_INVALID_PARAMETER;
  return hand_over(new Listener{*this, on_request, request_context}, created);
}

}  // namespace anyverbs::ndk
