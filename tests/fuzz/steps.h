// An input as a list of steps. Each has the same size, so that a change to one leaves the meaning
// of the others alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "target.h"

namespace anyverbs::fuzz {

inline constexpr std::size_t kStepBytes = 64;

// Reads decisions from bytes, and from zeros when those run out. Zero gives the plainest.
class Choices {
 public:
  explicit Choices(std::span<const std::byte> bytes) : rest_{bytes} {}

  bool empty() const { return rest_.empty(); }
  std::span<const std::byte> rest() const { return rest_; }
  Choices step() { return Choices{take(kStepBytes)}; }

  template <class T>
  T any() {
    T value{};
    const std::span bytes = take(sizeof value);
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<std::byte*>(&value));
    return value;
  }
  std::uint8_t byte() { return any<std::uint8_t>(); }
  // `limit` is at most 65,536.
  std::uint32_t below(std::size_t limit) {
    return static_cast<std::uint32_t>((limit > 256 ? any<std::uint16_t>() : byte()) % limit);
  }
  bool one_in(std::uint32_t times) { return below(times) == times - 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  // What is wrong in every field gets no further than the first check.
  template <class T>
  T mostly(T right, std::initializer_list<std::type_identity_t<T>> wrong) {
    constexpr std::uint32_t kFirstWrong = 232;
    const std::uint32_t choice = byte();
    return choice < kFirstWrong ? right : wrong.begin()[(choice - kFirstWrong) % wrong.size()];
  }

 private:
  std::span<const std::byte> take(std::size_t count) {
    const std::span taken = rest_.first(std::min(count, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  std::span<const std::byte> rest_;
};

// Adds, repeats, replaces or removes whole steps.
inline void vary_steps(Data& input, Random& random) {
  const std::size_t count = std::max<std::size_t>(input.size() / kStepBytes, 1);
  input.resize(count * kStepBytes);
  const auto step = [&](std::size_t index) { return input.begin() + index * kStepBytes; };
  const std::size_t at = random.below(count);
  const std::size_t several = 1 + random.below(std::min<std::size_t>(count - at, 4));

  Data added;
  switch (random.below(5)) {
    case 0: input.erase(step(at), step(at + several)); return;
    case 1: std::copy_n(random.data(kStepBytes).begin(), kStepBytes, step(at)); return;
    case 2: added.assign(step(at), step(at + several)); break;
    default: added = random.data(kStepBytes * random.pick({1U, 1U, 2U, 8U}));
  }
  input.insert(step(random.between(1, count)), added.begin(), added.end());
}

}  // namespace anyverbs::fuzz
