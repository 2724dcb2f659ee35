// Prints how well senders share a bottleneck, and fails if they share it badly. An argument keeps
// to the rows whose names hold it.
#include <cstdio>
#include <string_view>

#include "crowd.h"

namespace {

using namespace anyverbs::sim;
using anyverbs::wire::Operation;

constexpr double kGoal = 0.9;
constexpr std::uint32_t kKiB = 1024;

struct Row {
  const char* name;
  CrowdOptions options;
  bool has_goal = true;  // docs/congestion.md explains the others.
};

constexpr Bottleneck kDrops{.buffer_bytes = 512 * kKiB};
constexpr Bottleneck kMarks{.buffer_bytes = 1024 * kKiB, .marks_above_bytes = 128 * kKiB};

constexpr Row kRows[] = {
    {"Drops at 512 KiB", {.bottleneck = kDrops}},
    {"Marks at 128 KiB", {.bottleneck = kMarks}},
    {"Drops, MTU 4096", {.mtu_bytes = 4096, .bottleneck = kDrops}},
    {"Marks, MTU 4096", {.mtu_bytes = 4096, .bottleneck = kMarks}},
    {"Drops, READs", {.operation = Operation::kRead, .bottleneck = kDrops}},
    {"Marks, READs", {.operation = Operation::kRead, .bottleneck = kMarks}},
    {"Drops, joining over 100 ms", {.bottleneck = kDrops, .joining = 100 * kMillisecond}},
    {"Drops at 128 KiB", {.bottleneck = {.buffer_bytes = 128 * kKiB}}},
    {"Drops at 4 MiB",
     {.bottleneck = {.buffer_bytes = 4096 * kKiB},
      .settling = 200 * kMillisecond,
      .measuring = 400 * kMillisecond},
     false},
    {"Drops, 1 Gbit/s and 1 ms",
     {.bottleneck = {.gigabits = 1, .buffer_bytes = 512 * kKiB},
      .round_trip = kMillisecond,
      .settling = 200 * kMillisecond,
      .measuring = 800 * kMillisecond}},
    {"Drops at 128 KiB, 2 senders", {.senders = 2, .bottleneck = {.buffer_bytes = 128 * kKiB}}},
    {"Marks at 32 KiB, 2 senders",
     {.senders = 2, .bottleneck = {.buffer_bytes = 512 * kKiB, .marks_above_bytes = 32 * kKiB}}},
    {"Drops, 512 senders", {.senders = 512, .bottleneck = kDrops}, false},
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view wanted = argc > 1 ? argv[1] : "";
  std::puts("| Bottleneck | Use | Jain index | Lost |\n|---|---|---|---|");
  int met = 0;
  int missed = 0;
  for (const Row& row : kRows) {
    if (std::string_view{row.name}.find(wanted) == std::string_view::npos) continue;
    const CrowdResult result = simulate_crowd(row.options, 1);
    const bool good = result.use >= kGoal && result.fairness >= kGoal;
    if (row.has_goal) ++(good ? met : missed);
    std::printf("| %s | %.1f%% | %.3f | %.1f%% |\n", row.name, 100 * result.use, result.fairness,
                100 * result.lost);
  }
  std::printf("\n%d rows meet the goals, and %d miss them.\n", met, missed);
  return met != 0 && missed == 0 ? 0 : 1;
}
