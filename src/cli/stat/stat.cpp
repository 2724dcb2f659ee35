#include "stat.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "../commands.h"
#include "../json.h"
#include "launch/system.h"
#include "os/clock.h"
#include "subject.h"

namespace anyverbs::cli::stat {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kTimeToAnswer = 1s;
constexpr std::size_t kRowsOnATerminal = 16;
constexpr std::string_view kClearScreen = "\x1B[H\x1B[2J";

class Subjects {
 public:
  explicit Subjects(const std::set<std::uint32_t>& wanted) : wanted_{wanted} {}

  Report read() {
    const std::set<std::string> names = list_names();
    for (const std::string& name : names) call(name);
    gather_answers();

    Report report{.time = static_cast<double>(os::time_of_day()) / 1e9};
    for (auto& [name, subject] : subjects_) {
      if (!subject.closed()) report.processes.push_back(subject.conclude());
    }
    std::ranges::stable_sort(report.processes, {}, &Process::id);
    // One that hangs up but keeps its name has refused us.
    if (report.processes.size() != subjects_.size()) {
      const std::set<std::string> still = list_names();
      report.hidden = std::ranges::count_if(subjects_, [&](const auto& entry) {
        return entry.second.closed() && still.contains(entry.first);
      });
    }
    std::erase_if(subjects_, [](const auto& entry) { return entry.second.closed(); });
    return report;
  }

 private:
  static std::set<std::string> list_names() {
    Result<std::set<std::string>> names = os::LocalSocket::names(status::kNamePrefix);
    if (!names) throw std::runtime_error{names.error().reason};
    return std::move(*names);
  }

  void call(const std::string& name) {
    if (subjects_.contains(name)) return;
    Result<os::LocalSocket> socket =
        os::LocalSocket::connect(std::string{status::kNamePrefix} + name);
    if (socket && (wanted_.empty() || wanted_.contains(socket->peer().process))) {
      subjects_.emplace(name, std::move(*socket));
    }
  }

  void gather_answers() {
    for (auto& [name, subject] : subjects_) subject.ask();
    for (const auto end = Clock::now() + kTimeToAnswer; Clock::now() < end;) {
      bool all_in = true;
      for (auto& [name, subject] : subjects_) all_in &= subject.listen();
      if (all_in) return;
      std::this_thread::sleep_for(200us);
    }
  }

  const std::set<std::uint32_t>& wanted_;
  std::map<std::string, Subject> subjects_;
};

void insist_on(const std::set<std::uint32_t>& wanted, const Report& report) {
  for (const std::uint32_t id : wanted) {
    if (std::ranges::count(report.processes, id, &Process::id) != 0) continue;
    throw std::runtime_error{fmt::format(
        "process {} is not yours, has ended, or has made no queue pair on a soft device in this "
        "network namespace",
        id)};
  }
}

}  // namespace

int run(const Options& options) {
  const bool live = !options.count && os::output_is_a_screen();
  const bool redraws = live && !options.json;
  Subjects subjects{options.processes};
  auto read_at = Clock::now();
  insist_on(options.processes, subjects.read());
  for (std::uint64_t done = 0; live || done < options.count.value_or(1); ++done) {
    std::this_thread::sleep_until(read_at + options.interval);
    read_at = Clock::now();
    const Report report = subjects.read();
    const std::string_view before = redraws ? kClearScreen : done != 0 ? "\n" : "";
    say(options.json
            ? to_json(report)
            : std::string{before} + to_text(report, redraws ? kRowsOnATerminal : SIZE_MAX));
    if (!options.processes.empty() && report.processes.empty()) break;
  }
  return EXIT_SUCCESS;
}

}  // namespace anyverbs::cli::stat
