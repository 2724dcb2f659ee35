// Posting and polling.
#pragma once

#include "netdirect/cq.h"

namespace anyverbs::netdirect {

void install_data_path(ibv_context_ops& operations);
void install_resumption(_anyverbs_nd_qp& qp);
void install_resumption(_anyverbs_nd_cq& cq);
// ibv_start_poll and its kin.
void install_extended_polling(Cq& cq);

}  // namespace anyverbs::netdirect
