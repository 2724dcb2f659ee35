#include "subject.h"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "../route.h"
#include "os/clock.h"
#include "os/interfaces.h"

namespace anyverbs::cli::stat {
namespace {

// Root reads other users' processes, whose text must not steer its terminal.
std::string printable(std::span<const char> field) {
  std::string text{field.begin(), std::ranges::find(field, '\0')};
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7F; };
  std::ranges::replace_if(text, is_control, '?');
  for (std::size_t at = 1; at < text.size(); ++at) {
    const bool is_wide_control =
        text[at - 1] == '\xC2' && static_cast<std::uint8_t>(text[at]) < 0xA0;
    if (is_wide_control) text[at - 1] = text[at] = '?';
  }
  return text;
}

Rates rates_between(const anyverbs_qp_counters& before, const anyverbs_qp_counters& now,
                    double seconds) {
  const auto rate = [&](std::uint64_t anyverbs_qp_counters::*field) {
    // It falls if the number has passed to a new queue pair.
    const std::uint64_t gain = now.*field - (now.*field >= before.*field ? before.*field : 0);
    return static_cast<double>(gain) / seconds;
  };
  using Counters = anyverbs_qp_counters;
  return {rate(&Counters::messages_sent), rate(&Counters::bytes_sent),
          rate(&Counters::messages_received), rate(&Counters::bytes_received),
          rate(&Counters::packets_resent)};
}

}  // namespace

Subject::Subject(os::LocalSocket socket) : socket_{std::move(socket)}, id_{socket_.peer().process} {
  Result<os::Handle> memory = os::create_shared_memory(sizeof(status::Page));
  Result<os::Mapping> page =
      memory ? os::Mapping::of(*memory, os::Mapping::Mode::kReadWrite) : memory.error();
  if (!page) throw std::runtime_error{page.error().reason};
  memory_ = std::move(*memory);
  page_ = std::move(*page);
}

void Subject::ask() {
  if (asking_) return;
  latest_ = {.id = id_};
  request(0);
}

void Subject::request(std::uint32_t cursor) {
  const status::Request request{.cursor = cursor};
  const bool first = read_at_ == 0 && cursor == 0;
  asking_ = socket_.send(std::as_bytes(std::span{&request, 1}), first ? &memory_ : nullptr);
  closed_ = !asking_;
  cursor_ = cursor;
}

bool Subject::listen() {
  status::Reply reply;
  os::Handle unused;
  if (!asking_) return true;
  const auto received = socket_.receive(std::as_writable_bytes(std::span{&reply, 1}), unused);
  if (received == os::LocalSocket::Received::kNothing) return false;
  asking_ = false;
  closed_ = received == os::LocalSocket::Received::kClosed;
  read_at_ = os::now();
  if (closed_) return true;
  if (reply.version != status::kVersion) {
    latest_.problem = "it runs another release of AnyVerbs, whose own command can show it";
    return true;
  }
  // A copy, since the process can go on writing.
  take_page(*std::make_unique<status::Page>(*reinterpret_cast<status::Page*>(page_.data())));
  if (reply.cursor > cursor_) request(reply.cursor);
  return !asking_;
}

void Subject::take_page(const status::Page& page) {
  if (cursor_ == 0) {
    latest_.program = printable(page.program);
    latest_.faults = printable(page.faults);
    latest_.captures = page.captures != 0;
    latest_.device = page.device;
  }
  const std::size_t count = std::min<std::size_t>(page.queue_pair_count, page.queue_pairs.size());
  for (const status::QueuePair& told : std::span{page.queue_pairs}.first(count)) {
    QueuePair& qp = latest_.queue_pairs[told.number] = {told};
    if (told.counters.link == ANYVERBS_LINK_NONE) continue;
    qp.source = os::to_text(told.source).data();
    qp.destination = os::to_text(told.destination).data();
  }
  const std::size_t notes = std::min<std::size_t>(page.note_count, page.notes.size());
  for (const status::Note& note : std::span{page.notes}.first(notes)) take_note(note);
}

void Subject::take_note(const status::Note& note) {
  Trouble trouble{printable(note.text), note.qp_number, note.count,
                  static_cast<double>(note.age) / 1e9};
  const auto qp = latest_.queue_pairs.find(note.qp_number);
  if (note.kind == status::Note::Kind::kProcessError) {
    latest_.last_error = std::move(trouble);
  } else if (qp == latest_.queue_pairs.end()) {
    return;
  } else if (note.kind == status::Note::Kind::kError) {
    qp->second.error = std::move(trouble);
  } else {
    qp->second.drops.push_back(std::move(trouble));
  }
}

Process Subject::conclude() {
  if (asking_) return {.id = id_, .problem = "it does not answer; is it stopped?"};
  std::map<std::uint32_t, anyverbs_qp_counters> counters;
  for (auto& [number, qp] : latest_.queue_pairs) {
    const anyverbs_qp_counters& now = counters[number] = qp.told.counters;
    const anyverbs_qp_counters& before = earlier_[number];
    const bool has_sent = now.messages_sent > before.messages_sent;
    qp.route = route_between(has_sent ? before : anyverbs_qp_counters{}, now);
    if (earlier_at_) {
      qp.rates = rates_between(before, now, static_cast<double>(read_at_ - *earlier_at_) / 1e9);
    }
  }
  earlier_ = std::move(counters);
  earlier_at_ = read_at_;
  return std::move(latest_);
}

}  // namespace anyverbs::cli::stat
