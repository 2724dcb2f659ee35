#include "conversation.h"

using namespace anyverbs::ibal;

namespace {

// `step` gets a token, which IB_FLAGS_SYNC then waits for.
template <class Wanted, class Step>
Status take_step(const void* handle, ib_al_flags_t flags, Step step) {
  std::optional<Activity> answer;
  const Status status = with<Wanted>(handle, {}, [&](Wanted& object) {
    if ((flags & IB_FLAGS_SYNC) == 0) return step(object, nullptr);
    if (Watch::is_on_thread())
      return refuse(IB_INVALID_SETTING, "a callback cannot wait for another");
    return step(object, answer.emplace().begin());
  });
  if (answer) answer->wait();
  return status;
}

template <class Message>
Status answer_with(const ib_cm_handle_t& name, Status (Conversation::*send)(const Message&),
                   const Message* message) {
  return with<Conversation>(
      Conversation::handle_of(name), {message},
      [&](Conversation& conversation) { return (conversation.*send)(*message); });
}

}  // namespace

Status ib_cm_req(const ib_cm_req_t* request) {
  if (request == nullptr) return refuse_null();
  if (request->p_primary_path == nullptr)
    return refuse(IB_INVALID_SETTING, "a request needs a path");
  if (request->qp_type == IB_QPT_UNRELIABLE_DGRM) {
    return take_step<Layer>(request->h_al, request->flags,
                            [&](Layer& layer, Activity::Token token) {
                              return Conversation::look_up(layer, *request, std::move(token));
                            });
  }
  return take_step<Pair>(request->h_qp, request->flags, [&](Pair& pair, Activity::Token token) {
    return Conversation::request(pair, *request, std::move(token));
  });
}

Status ib_cm_rep(ib_cm_handle_t request, const ib_cm_rep_t* reply) {
  if (reply == nullptr) return refuse_null();
  return take_step<Conversation>(Conversation::handle_of(request), reply->flags,
                                 [&](Conversation& conversation, Activity::Token token) {
                                   return conversation.reply(*reply, std::move(token));
                                 });
}

Status ib_cm_dreq(const ib_cm_dreq_t* request) {
  if (request == nullptr) return refuse_null();
  return take_step<Pair>(request->h_qp, request->flags, [&](Pair& pair, Activity::Token token) {
    const std::vector<Conversation*> own = pair.dependents<Conversation>();
    if (own.empty()) return refuse(IB_INVALID_STATE, "the queue pair has no connection");
    return own.front()->disconnect(*request, std::move(token));
  });
}

Status ib_cm_rtu(ib_cm_handle_t reply, const ib_cm_rtu_t* ready) {
  return answer_with(reply, &Conversation::confirm, ready);
}

Status ib_cm_rej(ib_cm_handle_t message, const ib_cm_rej_t* rejection) {
  return answer_with(message, &Conversation::reject, rejection);
}

Status ib_cm_mra(ib_cm_handle_t message, const ib_cm_mra_t* delay) {
  return answer_with(message, &Conversation::delay, delay);
}

Status ib_cm_drep(ib_cm_handle_t request, const ib_cm_drep_t* reply) {
  return answer_with(request, &Conversation::answer_disconnection, reply);
}
