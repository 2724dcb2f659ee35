#include "notifier.h"

#include <mutex>

#include "adapter.h"

namespace anyverbs::dapl {

void Notifier::trigger(DAT_EVD_HANDLE dispatcher) {
  {
    const std::lock_guard guard{mutex_};
    last_ = dispatcher;
    triggered_ = true;
  }
  WakeConditionVariable(&changed_);
  if (const DAT_OS_WAIT_PROXY_AGENT agent = std::exchange(agent_, {}); agent.proxy_agent_func) {
    frontend::Watch::call_unlocked([agent, dispatcher, self = handle()] {
      if (find<Notifier>(self) != nullptr) agent.proxy_agent_func(agent.instance_data, dispatcher);
    });
  }
}

DAT_RETURN Notifier::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& dispatcher) {
  const Deadline deadline{timeout};
  const std::lock_guard guard{mutex_};
  dispatcher = DAT_HANDLE_NULL;
  while (!std::exchange(triggered_, false)) {
    if (closed_) return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_DEAD);
    const DWORD left = deadline.milliseconds_left();
    if (left == 0) return DAT_QUEUE_EMPTY;
    mutex_.await(changed_, left);
  }
  dispatcher = last_;
  return DAT_SUCCESS;
}

void Notifier::close() {
  const std::lock_guard guard{mutex_};
  closed_ = true;
  WakeAllConditionVariable(&changed_);
}

void Notifier::describe(DAT_CNO_PARAM& param) const {
  param = {adapter().handle(),
           agent_.proxy_agent_func != nullptr ? DAT_PROXY_TYPE_AGENT : DAT_PROXY_TYPE_NONE,
           {agent_}};
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    if (cno == nullptr) return bad_argument(3, "there is nowhere to put the handle");
    *cno = adapter.adopt(std::make_shared<Notifier>(adapter, agent)).handle();
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD* /*fd*/, DAT_CNO_HANDLE* /*cno*/) {
  return with<Adapter>(ia, [](Adapter&) { return unsupported("use an agent, not a descriptor"); });
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
  return with<Notifier>(cno, [&](Notifier& notifier) -> DAT_RETURN {
    notifier.set_agent(agent);
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param) {
  return query<Notifier>(cno, mask, DAT_CNO_FIELD_ALL | DAT_CNO_FIELD_PROXY, param);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  std::shared_ptr<Notifier> held;
  const DAT_RETURN status = with<Notifier>(cno, [&](Notifier& notifier) -> DAT_RETURN {
    held = {notifier.shared_from_this(), &notifier};
    return evd != nullptr ? 0 : bad_argument(3, "there is nowhere to put the handle");
  });
  return status != DAT_SUCCESS ? status : held->wait(timeout, *evd);
}

DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd) {
  return with<Notifier>(cno, [&](Notifier& notifier) -> DAT_RETURN {
    if (evd == nullptr) return bad_argument(2, "there is nowhere to put the handle");
    *evd = notifier.last_trigger();
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno) {
  return free_unused<Notifier>(cno, DAT_INVALID_STATE_CNO_IN_USE);
}
