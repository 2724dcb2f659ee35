#include "sightings.h"

#include <stdexcept>

namespace anyverbs::cli::doctor {

Sightings::Sightings(std::uint16_t port) {
  Result<os::LocalSocket> listener = os::LocalSocket::listen(probe::doctors_name(port));
  if (!listener) {
    throw std::runtime_error{
        listener.error().code == Errc::kAddressInUse
            ? "another doctor on this host is listening or asking; end it first"
            : listener.error().reason};
  }
  listener_ = std::move(*listener);
}

std::optional<probe::Sighting> Sightings::next() {
  if (Result<os::LocalSocket> teller = listener_.accept()) tellers_.push_back(std::move(*teller));
  for (auto teller = tellers_.begin(); teller != tellers_.end();) {
    probe::Sighting sighting;
    os::Handle unused;
    const auto received = teller->receive(std::as_writable_bytes(std::span{&sighting, 1}), unused);
    if (received == os::LocalSocket::Received::kMessage) return sighting;
    const bool gone = received == os::LocalSocket::Received::kClosed;
    teller = gone ? tellers_.erase(teller) : std::next(teller);
  }
  return std::nullopt;
}

}  // namespace anyverbs::cli::doctor
