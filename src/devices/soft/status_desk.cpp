#include "soft/status_desk.h"

#include <cstdio>

#include "os/clock.h"
#include "os/identity.h"
#include "soft/express.h"
#include "soft/reporter.h"
#include "support/settings.h"

namespace anyverbs::soft {
namespace {

using status::Note;

constexpr std::size_t kMostCallers = 16;

template <std::size_t kSize>
void put_text(std::array<char, kSize>& to, std::string_view text) {
  to = {};
  text.copy(to.data(), kSize);
}

Note describe(Note::Kind kind, const Troubles::Failure& failure) {
  Note note{kind, failure.qp_number, 1, os::now() - failure.time};
  std::snprintf(note.text.data(), note.text.size(), "%s: %s", name_of(failure.outcome),
                in_words(failure.reason).data());
  return note;
}

// Returns the end of the notes.
Note* describe(const Troubles::Record& record, std::uint32_t qp_number, Note* note) {
  for (const Troubles::Drops& drops : record.drops) {
    if (drops.count == 0) break;
    *note = {Note::Kind::kDrops, qp_number, drops.count, os::now() - drops.time};
    put_text(note++->text, in_words(drops.latest).data());
  }
  if (record.failure) *note++ = describe(Note::Kind::kError, *record.failure);
  return note;
}

status::QueuePair describe(Qp& qp) {
  // A pass keeps its own counts until it ends. A few requests later there is a new one.
  Express::revoke(qp);
  const engine::QpAttributes& path = qp.attributes();
  return {.counters = public_counters(qp),
          .congestion_window = qp.congestion_window(),
          .round_trip = qp.round_trip(),
          .source = path.route.source,
          .destination = path.route.destination,
          .number = qp.number(),
          .remote_number = path.remote_qp,
          .path_mtu = path.path_mtu,
          .unfinished_sends = qp.unfinished_sends(),
          .type = qp.qp_base.qp_type,
          .state = static_cast<std::uint32_t>(path.state)};
}

}  // namespace

void StatusDesk::open() {
  Result<os::LocalSocket> listener = os::LocalSocket::listen(
      std::string{status::kNamePrefix} + std::to_string(links_.hub.blocks().front()));
  const Status opened =
      listener ? links_.poller.watch(listener->handle(), *this) : listener.error();
  if (opened) {
    listener_ = std::move(*listener);
  } else {
    log(LogLevel::kInfo, "anyverbs stat will not see this process: %s", opened.error().reason);
  }
}

void StatusDesk::on_readable() {
  Result<os::LocalSocket> socket = listener_.accept();
  if (!socket) {
    if (socket.error().code == Errc::kWouldBlock) return;
    // The caller would stay in the queue and keep the poller awake. This hangs up on it.
    links_.poller.forget(listener_.handle());
    listener_ = {};
    return open();
  }
  if (callers_.size() == kMostCallers) {
    const auto stranger = std::ranges::find_if(
        callers_, [](const Caller& caller) { return !os::is_trusted(caller.socket); });
    if (stranger == callers_.end() && !os::is_trusted(*socket)) return;
    callers_.erase(stranger != callers_.end() ? stranger : callers_.begin());
  }
  Caller& caller = callers_.emplace_back(*this, std::move(*socket));
  if (!links_.poller.watch(caller.socket.handle(), caller)) callers_.pop_back();
}

void StatusDesk::Caller::on_readable() {
  if (!desk.serve(*this)) desk.callers_.remove_if([this](const Caller& c) { return &c == this; });
}

bool StatusDesk::serve(Caller& caller) {
  status::Request request;
  os::Handle memory;
  const os::LocalSocket::Received received =
      caller.socket.receive(std::as_writable_bytes(std::span{&request, 1}), memory);
  if (received == os::LocalSocket::Received::kNothing) return true;
  if (received == os::LocalSocket::Received::kClosed || !os::is_trusted(caller.socket))
    return false;

  status::Reply reply;
  if (request.version == status::kVersion) {
    if (memory) caller.page = std::move(*os::Mapping::of(memory, os::Mapping::Mode::kReadWrite));
    if (caller.page.size() < sizeof(status::Page)) return false;
    reply.cursor = fill(*reinterpret_cast<status::Page*>(caller.page.data()), request.cursor);
  }
  return caller.socket.send(std::as_bytes(std::span{&reply, 1}), nullptr);
}

// The caller can write to the page too, so nothing is read back from it.
std::uint32_t StatusDesk::fill(status::Page& page, std::uint32_t cursor) {
  status::QueuePair* entry = page.queue_pairs.data();
  Note* note = page.notes.data();
  if (cursor == 0) {
    put_text(page.program, os::program_name());
    put_text(page.faults, settings().faults.any() ? to_text(settings().faults) : "");
    page.captures = settings().capture.empty() ? 0 : 1;
    page.device = links_.inbox.counters();
    if (const auto& failure = troubles_.last_failure()) {
      *note++ = describe(Note::Kind::kProcessError, *failure);
    }
  }

  // A cursor counts through the numbers of our blocks, and a page keeps to one block.
  const std::vector<std::uint32_t>& blocks = links_.hub.blocks();
  const std::uint32_t row = local::block_of(cursor);
  for (; row < blocks.size() && local::block_of(cursor) == row && entry != page.queue_pairs.end() &&
         page.notes.end() - note > std::ptrdiff_t{Troubles::kMostReasons};
       ++cursor) {
    const std::uint32_t number = blocks[row] << local::kBlockShift | cursor % local::kBlockSize;
    engine::QueuePair* const qp = engine_.queue_pair(number);
    if (qp == nullptr) continue;
    *entry++ = describe(static_cast<Qp&>(*qp));
    if (const Troubles::Record* const record = troubles_.of(*qp)) {
      note = describe(*record, number, note);
    }
  }
  page.queue_pair_count = static_cast<std::uint32_t>(entry - page.queue_pairs.data());
  page.note_count = static_cast<std::uint32_t>(note - page.notes.data());
  return local::block_of(cursor) < blocks.size() ? cursor : 0;
}

}  // namespace anyverbs::soft
