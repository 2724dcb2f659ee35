// How large the window to one host may be. It starts full, as a card starts at line rate; a loss or
// a notice of congestion cuts it, once for each round trip; and it grows back.
//
// Under go-back-N a loss wastes a round trip's packets, so TCP's one packet more in each round
// would spend a crowded link on repeats. Growth is far slower, and speeds up only after so many
// quiet rounds that the crowd must have gone. It does not depend on the size, so windows draw
// together.
//
// Sizes are in the units of window.h. `packet` is what a full packet costs.
#pragma once

#include <algorithm>
#include <cstdint>

namespace anyverbs::engine {

class Congestion {
 public:
  explicit Congestion(std::uint32_t capacity) : capacity_{capacity}, size_{capacity} {}

  std::uint32_t size() const { return size_; }
  bool reduced() const { return size_ != capacity_; }

  // These two matter only while it is reduced. The second is also for packets that are given up.
  void on_answered(std::uint32_t cost, std::uint32_t packet) {
    round_left_ -= std::min(cost, round_left_);
    if (round_left_ != 0) return;
    ++quiet_rounds_;
    const std::uint32_t steps =
        kFirstSteps + quiet_rounds_ - std::min(quiet_rounds_, kSteadyRounds);
    const std::uint32_t growth = packet * std::min(steps, kMostSteps) / kStepsPerPacket;
    round_left_ = size_ = std::min(size_ + growth, capacity_);
  }
  void on_left(std::uint32_t cost) { sent_before_cut_ -= std::min(cost, sent_before_cut_); }

  void on_loss(std::uint32_t in_flight, std::uint32_t packet) {
    if (reduced() && sent_before_cut_ != 0) return;
    cut_to(just_cut() ? kAfterLossAgain : kAfterLoss, in_flight, packet);
  }
  // A mark or a CNP comes before a queue overflows, so less will do.
  void on_notice(std::uint32_t in_flight, std::uint32_t packet) {
    if (!just_cut()) cut_to(kAfterNotice, in_flight, packet);
  }

 private:
  // In percent.
  static constexpr std::uint32_t kAfterLoss = 60;
  static constexpr std::uint32_t kAfterLossAgain = 50;
  static constexpr std::uint32_t kAfterNotice = 85;
  // Each quiet round adds kFirstSteps, and after kSteadyRounds one more than the last did.
  static constexpr std::uint32_t kStepsPerPacket = 64;
  static constexpr std::uint32_t kFirstSteps = 14;
  static constexpr std::uint32_t kMostSteps = 4 * kStepsPerPacket;
  static constexpr std::uint32_t kSteadyRounds = 32;

  bool just_cut() const { return reduced() && quiet_rounds_ == 0; }

  void cut_to(std::uint32_t percent, std::uint32_t in_flight, std::uint32_t packet) {
    size_ = std::max(size_ / 100 * percent, std::min(packet, size_));
    sent_before_cut_ = in_flight;
    round_left_ = std::max(in_flight, size_);
    quiet_rounds_ = 0;
  }

  std::uint32_t capacity_;
  std::uint32_t size_;
  std::uint32_t sent_before_cut_ = 0;  // And still in flight: their fate is old news.
  std::uint32_t round_left_ = 0;
  std::uint32_t quiet_rounds_ = 0;
};

}  // namespace anyverbs::engine
