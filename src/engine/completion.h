#pragma once

#include <cstdint>

namespace anyverbs::engine {

// Numbered as verbs numbers them, here and below, so that polling translates nothing.
enum class Outcome : std::uint8_t {
  kSuccess = 0,
  kLocalLengthError = 1,
  kLocalProtectionError = 4,
  kFlushed = 5,
  kBindError = 6,
  kBadResponse = 7,
  kLocalAccessError = 8,
  kRemoteInvalidRequest = 9,
  kRemoteAccessError = 10,
  kRemoteOperationError = 11,
  kRetriesExceeded = 12,
  kRnrRetriesExceeded = 13,
  kGeneralError = 21,
};

enum class Completed : std::uint8_t {
  kSend = 0,
  kWrite = 1,
  kRead = 2,
  kCompareSwap = 3,
  kFetchAdd = 4,
  kBind = 5,
  kInvalidate = 6,
  kFastRegister = 8,  // Verbs has none.
  kReceive = 128,
  kReceivedWrite = 129,
};

struct Completion {
  // Cards on RoCE put these numbers in the service level, and programs tell GRHs apart by them.
  enum class Network : std::uint8_t { kUnknown, kIpv6, kIpv4 };

  std::uint64_t id = 0;
  std::uint32_t qp_number = 0;
  std::uint32_t length = 0;
  std::uint32_t immediate = 0;  // Or the key that the message invalidated.
  std::uint32_t source_qp = 0;
  Outcome outcome = Outcome::kSuccess;
  Completed what = Completed::kSend;
  std::uint8_t flags = 0;
  Network network = Network::kUnknown;  // Of a datagram.
  // As on a card, a request keeps its place in its queue until its completion is polled, so that a
  // completion queue as deep as its work queues cannot overflow. This counts such places.
  std::uint32_t* held_places = nullptr;

  void release_place() const {
    if (held_places != nullptr) --*held_places;
  }

  static constexpr std::uint8_t kHasGrh = 1;
  static constexpr std::uint8_t kHasImmediate = 2;
  static constexpr std::uint8_t kInvalidated = 8;
};

}  // namespace anyverbs::engine
