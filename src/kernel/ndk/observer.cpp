// What the engine and the connection manager tell the host, and ask of it.
#include <algorithm>

#include "base/kernel_block.h"
#include "ndk/completion_queue.h"
#include "ndk/host.h"
#include "ndk/listener.h"
#include "ndk/queue_pair.h"
#include "ndk/shared_queue.h"

namespace anyverbs::ndk {

void Host::on_notification(engine::CompletionQueue& cq) {
  static_cast<CompletionQueue&>(cq).on_notification();
}

void Host::on_overflow(engine::CompletionQueue& cq) {
  static_cast<CompletionQueue&>(cq).on_overflow();
}

void Host::on_limit_reached(engine::ReceiveQueue& shared_queue) {
  static_cast<SharedQueue&>(shared_queue).on_limit_reached();
}

void Host::on_change(engine::QueuePair& qp) {
  if (qp.attributes().state == engine::QpState::kError) static_cast<QueuePair&>(qp).on_failed();
}

void Host::send(const wire::Route& route, const cm::Mad& mad) {
  constexpr wire::Header kHeader{
      .opcode = wire::Opcode::data(wire::Transport::kUd, wire::Operation::kSend, true, true, false),
      .destination_qp = cm::kQueuePair,
      .qkey = cm::kQkey,
      .source_qp = cm::kQueuePair};
  std::byte* const payload = links_.start_packet(route, kHeader, sizeof mad);
  if (payload == nullptr) return;
  std::ranges::copy(mad, payload);
  links_.finish_packet();
}

cm::Listener* Host::find_listener(std::uint64_t service_id, const wire::Route& route) {
  Listener* const listener = ports_.listener_for(service_id, route.destination);
  return listener != nullptr && !listener->is_paused() ? listener : nullptr;
}

std::uint32_t Host::propose_id() {
  constexpr unsigned kRandomBits = 20;
  return kKernelBlock << kRandomBits | random() >> (32 - kRandomBits);
}

}  // namespace anyverbs::ndk
