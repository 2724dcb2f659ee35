#include "netdirect/adapter.h"

#include <algorithm>

#include "netdirect/context.h"
#include "netdirect/qp.h"
#include "netdirect/status.h"
#include "support/log.h"

namespace anyverbs::netdirect {
namespace {

Status open_file(IND2Adapter& adapter, os::KernelObject& file) {
  HANDLE made = nullptr;
  const Status opened =
      check(adapter.CreateOverlappedFile(&made), "the provider gives no overlapped file");
  if (opened) file.reset(made);
  return opened;
}

}  // namespace

Result<Context*> Adapter::open() {
  auto context = std::make_unique<NdContext>(*this);
  if (const Status opened = context->open(); !opened) return opened.error();
  return context.release();
}

Status Adapter::start() {
  if (switchboard_) return {};
  Status status;
  if (decoy_.get() == nullptr) {
    status = open_file(object(), waiting_file_);
    if (status) status = open(decoy_, {&decoy_byte_, 1}, 0);
  }
  if (status) status = open_file(object(), file_);
  if (status) status = Worker::get().attach(file());
  if (!status) return status;
  keys_ = std::make_unique<Keys>();
  switchboard_ = std::make_unique<Switchboard>(*this);
  return {};
}

ibv_sge Adapter::refused_segment(std::span<const ibv_sge> segments) const {
  const std::uint64_t length =
      std::min<std::uint64_t>(length_of(segments), info().MaxTransferLength);
  return {to_number(&decoy_byte_ + 1), static_cast<std::uint32_t>(length), decoy_.local_key()};
}

void Adapter::watch(Hook<Qp>& qp) {
  watched_.push(qp);
  if (timer_is_set_) return;
  Worker::get().after(1, scope_, [this] {
    timer_is_set_ = false;
    advance_watched();
  });
  timer_is_set_ = true;
}

void Adapter::advance_watched() {
  List<Qp> due;
  due.take_all(watched_);
  while (Qp* const qp = due.pop()) qp->advance();
}

void Adapter::enlist(Watcher& watcher) {
  if (description_.is_withdrawn()) return watcher.report_removal();
  watchers_.push(watcher.enlisted);
}

void Adapter::notice(HRESULT status) {
  if (status != ND_DEVICE_REMOVED || description_.is_withdrawn()) return;
  description_.withdraw();
  log(LogLevel::kWarn, "the adapter of %s has been removed", verbs()->name);
  contexts_.for_each([](NdContext& context) { context.report_removal(); });
  while (const Watcher* const watcher = watchers_.pop()) watcher->report_removal();
}

std::uint64_t length_of(std::span<const ibv_sge> segments) {
  std::uint64_t length = 0;
  for (const ibv_sge& segment : segments) length += segment.length;
  return length;
}

}  // namespace anyverbs::netdirect
