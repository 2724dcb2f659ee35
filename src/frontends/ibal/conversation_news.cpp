// What the peer does, as callbacks.
#include "conversation.h"

namespace anyverbs::ibal {

using News = Connection::News;

// The callback is the queue pair's, so it outlasts the conversation.
template <class Record>
void Conversation::tell(void (*callback)(Record*), Record record,
                        const std::uint8_t* Record::*field, Bytes data, bool is_conclusion) {
  Activity::Token concluded = is_conclusion ? std::move(concluded_) : nullptr;
  if (callback == nullptr) return;
  Object& owner = pair_ != nullptr ? *pair_ : layer();
  owner.call_back(
      [callback, record, field, whole = padded(data), concluded = std::move(concluded)]() mutable {
        record.*field = whole.data();
        callback(&record);
        concluded.reset();
      });
}

void Conversation::tell_of_rejection(ib_rej_status_t reason, Bytes data) {
  static constexpr ib_ari_t kNoInformation{};
  tell(on_rejection_,
       {.rej_status = reason,
        .p_ari = kNoInformation.data,
        .h_qp = name().h_qp,
        .qp_context = pair_->context()},
       &ib_cm_rej_rec_t::p_rej_pdata, data);
  finish();
}

void Conversation::tell_of_disconnection(Status status, Bytes data) {
  tell(on_disconnected_, {.cm_status = status, .h_qp = name().h_qp, .qp_context = pair_->context()},
       &ib_cm_drep_rec_t::p_drep_pdata, data);
  finish();
}

void Conversation::on_news(News news) {
  if (pair_ == nullptr) return destroy();  // The peer gave up before it was answered.
  const Bytes data = connection_->their_data();
  const frontend::Terms& terms = connection_->their_terms();
  const ib_qp_handle_t qp = name().h_qp;
  const void* const context = pair_->context();
  switch (news) {
    case News::kReplied:
      return tell(on_reply_,
                  {.qp_type = IB_QPT_RELIABLE_CONN,
                   .h_cm_rep = name(),
                   .qp_context = context,
                   .resp_res = terms.initiator_depth,
                   .flow_ctrl = terms.flow_control,
                   .apr_status = IB_FAILOVER_ACCEPT_UNSUPPORTED},
                  &ib_cm_rep_rec_t::p_rep_pdata, data);
    case News::kEstablished:
      return tell(on_ready_, {.h_qp = qp, .qp_context = context}, &ib_cm_rtu_rec_t::p_rtu_pdata,
                  data);
    case News::kDelayed:
      return tell(on_delay_, {.h_qp = qp, .qp_context = context}, &ib_cm_mra_rec_t::p_mra_pdata,
                  data, false);
    case News::kPeerLeft:
      if (on_peer_left_ == nullptr) {
        answer_disconnection({});
        return;
      }
      return tell(on_peer_left_, {.h_cm_dreq = name(), .qp_context = context},
                  &ib_cm_dreq_rec_t::p_dreq_pdata, data);
    case News::kDisconnected:
      return tell_of_disconnection(connection_->reason() == 0 ? IB_SUCCESS : IB_TIMEOUT, data);
    case News::kRefused:
      return tell_of_rejection(cl_hton16(static_cast<std::uint16_t>(connection_->reason())), data);
    case News::kNoRoute: return tell_of_rejection(IB_REJ_INVALID_GID, {});
    case News::kNoAnswer: return tell_of_rejection(IB_REJ_TIMEOUT, {});
    default: return tell_of_rejection(IB_REJ_INSUF_RESOURCES, {});
  }
}

void Conversation::on_lookup_news(News news) {
  ib_cm_rep_rec_t record{.qp_type = IB_QPT_UNRELIABLE_DGRM,
                         .sidr_context = lookup_context_,
                         .status = IB_SIDR_UNSUPPORTED};
  if (news == News::kRefused) record.status = static_cast<ib_sidr_status_t>(connection_->reason());
  if (news == News::kEstablished) {
    record.status = IB_SIDR_SUCCESS;
    record.remote_qp = cl_hton32(connection_->datagram_peer().qp_num);
    record.remote_qkey = cl_hton32(connection_->datagram_peer().qkey);
  }
  tell(on_reply_, record, &ib_cm_rep_rec_t::p_rep_pdata, connection_->their_data());
  finish();
}

}  // namespace anyverbs::ibal
