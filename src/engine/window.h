// Limits what is in flight to one host, so that it fits the receiver's socket buffer and the
// network between. All of the RC queue pairs to that host share one window, counted as the kernel
// counts that buffer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "engine/congestion.h"
#include "engine/round_trip.h"
#include "engine/timers.h"

namespace anyverbs::engine {

// What Linux charges for a packet: a buffer rounded up to a power of two, and its descriptor.
constexpr std::uint32_t packet_cost(std::uint32_t payload_bytes) {
  return 2 * std::max(payload_bytes, 512U) + 256;
}

class Window {
 public:
  // One queue pair's part of a window.
  class Share {
   private:
    friend class Window;
    std::uint32_t in_flight_ = 0;
    std::uint32_t counted_ = 0;  // How much of that the window still counts.
    std::uint32_t era_ = 0;
  };

  explicit Window(std::uint32_t capacity) : congestion_{capacity}, round_trip_{capacity != 0} {}

  std::uint32_t size() const { return congestion_.size(); }
  std::uint32_t used() const { return used_; }
  bool reduced() const { return congestion_.reduced(); }
  RoundTrip& round_trip() { return round_trip_; }
  const RoundTrip& round_trip() const { return round_trip_; }

  // Of packets that cost `each`. A long burst finds the room that its last one left in a full
  // queue, so its sender would lose less than the others, and keep more than its share.
  std::uint32_t longest_burst(std::uint32_t each) const {
    return reduced() ? std::max(size() / (kBurstsWhenReduced * each), 1U) : ~0U;
  }

  // Whether the share's own packets leave room for `cost`, and whether everyone's do.
  bool fits_share(const Share& share, std::uint32_t cost) const {
    return fits(share.in_flight_, cost);
  }
  bool fits_all(std::uint32_t cost) const { return fits(used_, cost); }

  void charge(Share& share, std::uint32_t cost) {
    catch_up(share);
    share.in_flight_ += cost;
    share.counted_ += cost;
    used_ += cost;
  }

  void release(Share& share, std::uint32_t cost) {
    catch_up(share);
    share.in_flight_ -= cost;
    const std::uint32_t counted = std::min(share.counted_, share.in_flight_);
    used_ -= share.counted_ - counted;
    share.counted_ = counted;
    if (reduced()) congestion_.on_left(cost);
  }

  // `packet` is what a full packet costs.
  void release_answered(Share& share, std::uint32_t cost, std::uint32_t packet) {
    restarts_ = true;
    patience_ = kFirstPatience;
    release(share, cost);
    if (reduced()) [[unlikely]]
      congestion_.on_answered(cost, packet);
  }
  void note_loss(std::uint32_t packet) { congestion_.on_loss(used_, packet); }
  void note_congestion(std::uint32_t packet) { congestion_.on_notice(used_, packet); }

  // Stops counting what is in flight now. Each queue pair is still held to its own share.
  void forgive() {
    ++era_;
    used_ = 0;
  }

  // Queue pairs with silent peers must not starve the others. So while some wait and no answer
  // comes, the window forgives: after a pause that a busy peer might need, and then ever sooner.
  void start_waiting() { restarts_ = true; }
  void advance(Nanoseconds now) {
    if (!std::exchange(restarts_, false)) {
      if (now < deadline_) return;
      forgive();
      patience_ = std::max(patience_ / 2, kMillisecond);
    }
    deadline_ = now + std::max(patience_, 2 * round_trip_.smoothed());
  }
  Nanoseconds next_deadline() const { return restarts_ ? 0 : deadline_; }

 private:
  static constexpr std::uint32_t kBurstsWhenReduced = 8;
  static constexpr Nanoseconds kFirstPatience = 16 * kMillisecond;

  bool fits(std::uint32_t used, std::uint32_t cost) const {
    return used == 0 || used + cost <= size();
  }
  void catch_up(Share& share) const {
    if (share.era_ != era_) share.counted_ = 0;
    share.era_ = era_;
  }

  Congestion congestion_;
  RoundTrip round_trip_;
  std::uint32_t used_ = 0;
  std::uint32_t era_ = 0;
  bool restarts_ = true;
  Nanoseconds patience_ = kFirstPatience;
  Nanoseconds deadline_ = 0;
};

}  // namespace anyverbs::engine
