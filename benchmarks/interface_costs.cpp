// What each Windows interface costs over plain verbs, on the device that serves 127.0.0.1: the
// instructions of its own DLL for each call, and the time of a round as a ratio to verbs'.
//
// Under Wine, set ANYVERBS_KERNEL_COPY=0: a trip to Wine's server for each WRITE would hide the
// rest.
#include "interfaces.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>
#include <stdexcept>
#include <vector>

#include "common/single_step.h"
#include "common/timing.h"

namespace anyverbs::bench {
namespace {

using interfaces::Interface;
using interfaces::Link;

constexpr Link::Local kSource{0, 64};
constexpr Link::Local kSink{4096, 64};
enum : std::uint64_t { kRequestId = 1, kReceiveId };

constexpr int kSamples = 15;
constexpr double kSecondsForARow = 5;
constexpr int kRoundsInABatch = 200;

// A connection with both ends on this thread.
class Trial {
 public:
  explicit Trial(const Interface& of) : dll_{of.dll}, ends_{of, of} { ends_.connect(); }

  void write_and_poll() {
    client_.write(kRequestId, kSource, remote_);
    await(client_, kRequestId);
  }
  void send_round() {
    pass_message(client_, server_);
    pass_message(server_, client_);
  }

  Steps count_receive() {
    const Steps steps = count([&] { server_.receive(kReceiveId, kSink); });
    client_.send(kRequestId, kSource);
    await_both_ends();
    return steps;
  }
  Steps count_send() {
    server_.receive(kReceiveId, kSink);
    const Steps steps = count([&] { client_.send(kRequestId, kSource); });
    await_both_ends();
    return steps;
  }
  Steps count_write() {
    return count_request([&] { client_.write(kRequestId, kSource, remote_); });
  }
  Steps count_read() {
    return count_request([&] { client_.read(kRequestId, kSource, remote_); });
  }
  Steps count_empty_poll() {
    return count([&] { client_.poll(); });
  }
  Steps count_poll_of_one() {
    client_.write(kRequestId, kSource, remote_);
    for (bool found = false;;) {
      const Steps steps = count([&] { found = client_.poll().has_value(); });
      if (found) return steps;
    }
  }

 private:
  Steps count(auto call) {
    const Steps steps = count_steps(dll_, call);
    if (steps.instructions == 0) throw std::runtime_error{"single-stepping failed"};
    return steps;
  }
  Steps count_request(auto post) {
    const Steps steps = count(post);
    await(client_, kRequestId);
    return steps;
  }

  // Passes over other completions.
  static void await(Link& link, std::uint64_t id) {
    for (;;) {
      const std::optional<Link::Completion> done = link.poll();
      if (done && !done->succeeded) throw std::runtime_error{"a completion has failed"};
      if (done && done->id == id) return;
    }
  }
  void await_both_ends() {
    await(server_, kReceiveId);
    await(client_, kRequestId);
  }
  static void pass_message(Link& from, Link& to) {
    to.receive(kReceiveId, kSink);
    from.send(kRequestId, kSource);
    await(to, kReceiveId);
  }

  const char* dll_;
  interfaces::Ends ends_;
  Link& client_ = *ends_.client;
  Link& server_ = *ends_.server;
  Link::Remote remote_ = server_.expose(kSink.offset);
};

std::vector<Trial> new_trials() {
  return {std::begin(interfaces::kInterfaces), std::end(interfaces::kInterfaces)};
}

void print_heading(const char* title) {
  std::printf("\n%-26s", title);
  for (const Interface& each : interfaces::kInterfaces) std::printf("%18s", each.name);
  std::printf("\n");
}

// The median, since a device takes a longer way at first, and now and then.
void print_instructions(const char* call, Steps (Trial::*count)()) {
  std::printf("%-26s", call);
  for (Trial& trial : new_trials()) {
    for (int round = 0; round < kRoundsInABatch; ++round) trial.write_and_poll();
    std::array<Steps, kSamples> samples;
    std::ranges::generate(samples, [&] { return (trial.*count)(); });
    std::ranges::sort(samples, {}, &Steps::instructions);
    const Steps& usual = samples[kSamples / 2];
    std::printf("%13d (%2d)", usual.instructions, usual.calls);
  }
  std::printf("\n");
}

// The interfaces take turns, and the best batch counts, so that other work on the machine does not.
void print_times(const char* name, void (Trial::*round)()) {
  std::vector<Trial> trials = new_trials();
  std::vector<double> least(trials.size(), std::numeric_limits<double>::max());
  for (const double end = now_seconds() + kSecondsForARow; now_seconds() < end;) {
    for (std::size_t at = 0; at < trials.size(); ++at) {
      const double start = now_seconds();
      for (int done = 0; done < kRoundsInABatch; ++done) (trials[at].*round)();
      least[at] = std::min(least[at], (now_seconds() - start) / kRoundsInABatch);
    }
  }
  std::printf("%-26s", name);
  for (const double seconds : least)
    std::printf("%11.0f (%4.2f)", seconds * 1e9, seconds / least[0]);
  std::printf("\n");
}

void print_costs() {
  print_heading("instructions (calls out)");
  print_instructions("send", &Trial::count_send);
  print_instructions("write", &Trial::count_write);
  print_instructions("read", &Trial::count_read);
  print_instructions("receive", &Trial::count_receive);
  print_instructions("poll, empty", &Trial::count_empty_poll);
  print_instructions("poll, one completion", &Trial::count_poll_of_one);
  print_heading("ns (ratio to verbs)");
  print_times("64-byte WRITE and poll", &Trial::write_and_poll);
  print_times("64-byte SEND round", &Trial::send_round);
}

}  // namespace
}  // namespace anyverbs::bench

int main() {
  try {
    anyverbs::bench::print_costs();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "interface-costs: %s\n", error.what());
    return 1;
  }
}
