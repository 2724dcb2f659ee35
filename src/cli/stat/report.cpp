#include "report.h"

#include <fmt/format.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <span>

#include "../table.h"
#include "support/counter_names.h"

namespace anyverbs::cli::stat {
namespace {

const char* name_at(std::initializer_list<const char*> names, std::uint64_t index) {
  return index < names.size() ? names.begin()[index] : "?";
}

std::string scaled(double number) {
  for (const char* const prefix : {"", "k", "M", "G"}) {
    if (number < 999.5) return fmt::format("{:.3g}{}", number, prefix);
    number /= 1000;
  }
  return fmt::format("{:.0f}T", number);
}

Row row_of(const QueuePair& qp) {
  const status::QueuePair& told = qp.told;
  const bool connected = !qp.destination.empty();
  return {fmt::format("{:#x}", told.number),
          qp.type(),
          qp.state(),
          connected ? qp.link() : "-",
          connected ? qp.route : "-",
          connected ? fmt::format("{} {:#x}", qp.destination, told.remote_number) : "-",
          scaled(qp.rates.messages_sent),
          scaled(qp.rates.bytes_sent),
          scaled(qp.rates.messages_received),
          scaled(qp.rates.bytes_received),
          told.round_trip != 0 ? fmt::format("{}us", (told.round_trip + 500) / 1000) : "-",
          std::to_string(told.counters.packets_resent),
          std::to_string(told.counters.packets_dropped)};
}

std::vector<const QueuePair*> most_telling(const Process& process, std::size_t count) {
  std::vector<const QueuePair*> chosen;
  for (const auto& [number, qp] : process.queue_pairs) chosen.push_back(&qp);
  if (chosen.size() <= count) return chosen;
  std::ranges::stable_sort(chosen, std::greater{}, [](const QueuePair* qp) {
    return std::pair{qp->error.has_value(), qp->rates.messages_sent + qp->rates.messages_received};
  });
  chosen.resize(count);
  return chosen;
}

void add_queue_pairs(const Process& process, std::size_t most_rows, std::string& text) {
  const std::vector<const QueuePair*> shown = most_telling(process, most_rows);
  if (shown.empty()) return;
  std::vector<Row> rows{{"QP", "TYPE", "STATE", "LINK", "ROUTE", "PEER", "TX MSG/S", "TX B/S",
                         "RX MSG/S", "RX B/S", "RTT", "RESENT", "DROPPED"}};
  for (const QueuePair* const qp : shown) rows.push_back(row_of(*qp));
  const std::vector<std::string> lines = aligned(rows);
  text += fmt::format("  {}\n", lines.front());
  for (std::size_t at = 0; at < shown.size(); ++at) {
    text += fmt::format("  {}\n", lines[at + 1]);
    for (const Trouble& drops : shown[at]->drops) {
      text += fmt::format("    dropped {}, the last {:.1f} s ago: {}\n", drops.count,
                          drops.seconds_ago, drops.text);
    }
    if (const std::optional<Trouble>& error = shown[at]->error) {
      text += fmt::format("    failed {:.1f} s ago with {}\n", error->seconds_ago, error->text);
    }
  }
  if (const std::size_t more = process.queue_pairs.size() - shown.size(); more != 0) {
    text += fmt::format("  and {} more, which --count 1 shows\n", more);
  }
}

void add_process(const Process& process, std::size_t most_rows, std::string& text) {
  const std::string id = process.id != 0 ? std::to_string(process.id) : "?";
  if (!process.problem.empty()) {
    text += fmt::format("pid {}: {}\n", id, process.problem);
    return;
  }
  const std::size_t count = process.queue_pairs.size();
  text += fmt::format("{} (pid {}): {} queue pair{}{}{}{}\n", process.program, id, count,
                      count == 1 ? "" : "s", process.faults.empty() ? "" : ", faults ",
                      process.faults, process.captures ? ", capturing" : "");
  add_queue_pairs(process, most_rows, text);
  std::string counted;
  for (const auto& [name, field] : kDeviceCounters) {
    if (process.device.*field != 0) counted += fmt::format(" {}={}", name, process.device.*field);
  }
  if (!counted.empty()) text += fmt::format("  other packets:{}\n", counted);
  const std::optional<Trouble>& error = process.last_error;
  if (error && !process.queue_pairs.contains(error->qp_number)) {
    text += fmt::format("  {:#x}, now destroyed, failed {:.1f} s ago with {}\n", error->qp_number,
                        error->seconds_ago, error->text);
  }
}

}  // namespace

const char* QueuePair::type() const {
  switch (told.type) {
    case IBV_QPT_RC: return "RC";
    case IBV_QPT_UC: return "UC";
    case IBV_QPT_UD: return "UD";
    case IBV_QPT_XRC_SEND: return "XRC_SEND";
    case IBV_QPT_XRC_RECV: return "XRC_RECV";
    default: return "?";
  }
}

const char* QueuePair::state() const {
  return name_at({"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"}, told.state);
}

const char* QueuePair::link() const {
  return name_at({"none", "local", "roce"}, told.counters.link);
}

std::string to_text(const Report& report, std::size_t most_rows) {
  std::string text;
  for (const Process& process : report.processes) add_process(process, most_rows, text);
  if (report.processes.empty()) text += "No process of yours is using a soft device.\n";
  if (report.hidden != 0) text += fmt::format("Not shown, being other users': {}\n", report.hidden);
  text.pop_back();
  return text;
}

}  // namespace anyverbs::cli::stat
