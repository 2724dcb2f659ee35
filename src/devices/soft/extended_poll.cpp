// ibv_start_poll and its kin. They take one completion at a time, and leave the host's lock free in
// between, so the program may post meanwhile.
#include <cerrno>
#include <mutex>

#include "os/clock.h"
#include "soft/data_path.h"

namespace anyverbs::soft {
namespace {

const engine::Completion& current(ibv_cq_ex* cq) { return static_cast<Cq*>(cq)->current; }

int take_one(Cq& cq, bool may_move_packets) {
  const std::lock_guard guard{cq.host.lock()};
  if (may_move_packets) prepare_to_harvest(cq);
  if (cq.empty()) Express::empty_lane(cq);
  if (cq.empty()) return ENOENT;
  cq.current = cq.front();
  cq.current_time = cq.front_time();
  cq.pop();
  cq.wr_id = cq.current.id;
  cq.status = static_cast<ibv_wc_status>(cq.current.outcome);
  return 0;
}

int start_poll(ibv_cq_ex* handle, ibv_poll_cq_attr* attributes) {
  Cq& cq = *static_cast<Cq*>(handle);
  if (cq.host.inherited()) return refuse("ibv_start_poll", kInherited);
  if (attributes != nullptr && attributes->comp_mask != 0) {
    return refuse("ibv_start_poll", invalid("comp_mask must be 0"));
  }
  cq.polling.enter();
  const int error = take_one(cq, true);
  if (error != 0) {
    cq.polling.leave();
    cq.host.lock().give_way();
  }
  return error;
}

// Some programs wait in this call, so it too must move packets; but not just as a batch ends, when
// the program is about to reply.
int next_poll(ibv_cq_ex* handle) {
  Cq& cq = *static_cast<Cq*>(handle);
  if (cq.host.inherited()) return refuse("ibv_next_poll", kInherited);
  const int error = take_one(cq, cq.batch_has_ended);
  cq.batch_has_ended = error != 0;
  return error;
}

void end_poll(ibv_cq_ex* handle) {
  Cq& cq = *static_cast<Cq*>(handle);
  cq.batch_has_ended = false;
  cq.polling.leave();
}

}  // namespace

void install_extended_polling(Cq& cq) {
  cq.start_poll = start_poll;
  cq.next_poll = next_poll;
  cq.end_poll = end_poll;

  cq.read_opcode = [](ibv_cq_ex* at) { return static_cast<ibv_wc_opcode>(current(at).what); };
  cq.read_vendor_err = [](ibv_cq_ex*) { return 0U; };
  cq.read_byte_len = [](ibv_cq_ex* at) { return current(at).length; };
  cq.read_imm_data = [](ibv_cq_ex* at) -> __be32 { return current(at).immediate; };
  cq.read_qp_num = [](ibv_cq_ex* at) { return current(at).qp_number; };
  cq.read_src_qp = [](ibv_cq_ex* at) { return current(at).source_qp; };
  cq.read_wc_flags = [](ibv_cq_ex* at) -> unsigned { return current(at).flags; };
  cq.read_sl = [](ibv_cq_ex* at) { return static_cast<std::uint8_t>(current(at).network); };
  // RoCE has no LIDs.
  cq.read_slid = [](ibv_cq_ex*) { return 0U; };
  cq.read_dlid_path_bits = [](ibv_cq_ex*) -> std::uint8_t { return 0; };

  cq.read_completion_ts = [](ibv_cq_ex* at) { return static_cast<Cq*>(at)->current_time; };
  cq.read_completion_wallclock_ns = [](ibv_cq_ex* at) {
    const std::uint64_t age = os::now() - static_cast<Cq*>(at)->current_time;
    return os::time_of_day() - age;
  };
}

}  // namespace anyverbs::soft
