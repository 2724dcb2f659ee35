// The entry points of private/relay.h. They lock and dispatch.
#include <mutex>
#include <new>
#include <type_traits>

#include "private/relay.h"
#include "soft/process.h"
#include "soft/relay/station.h"
#include "support/settings.h"

namespace anyverbs::relay {
namespace {

template <class Work>
auto with_station(Station* station, Work work) noexcept -> std::invoke_result_t<Work> {
  if (station->host()->inherited()) return soft::kInherited;
  try {
    const soft::Host::Call call{*station->host()};
    return work();
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

// The host may end with the station, so that must not happen under its lock. One that is inherited
// is never destroyed.
void close_station(Station* station) noexcept {
  const Status closed = with_station(station, [&] {
    station->close();
    return Status{};
  });
  if (closed) delete station;
}

Result<Station*> open_station(Bell bell) noexcept try {
  if (bell.ring == nullptr) return invalid("a relay needs a bell");
  if (!settings().error.empty()) return invalid("an ANYVERBS_ setting is wrong");
  Result<std::shared_ptr<soft::Host>> host = soft::Process::get().host();
  if (!host) return host.error();
  auto* const station = new Station{std::move(*host), bell};
  const Status opened = with_station(station, [&] { return station->open(); });
  if (opened) return station;
  close_station(station);
  return opened.error();
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

Result<std::size_t> list_addresses(Station* station,
                                   std::span<Address, kMaxAddresses> into) noexcept {
  return with_station(station, [&]() -> Result<std::size_t> { return station->addresses(into); });
}

// It leaves the device with no work, so it need not wake the thread as a Call may.
Result<Collected> collect_batch(Station* station, std::span<std::byte, kBatchBytes> into) noexcept {
  if (station->host()->inherited()) return soft::kInherited;
  const os::NoCancellation while_locking;
  const std::lock_guard guard{station->host()->lock()};
  return station->collect(into);
}

Status submit_batch(Station* station, std::span<const std::byte> batch) noexcept {
  return with_station(station, [&] { return station->submit(batch); });
}

constexpr Entry kEntry{.open = open_station,
                       .close = close_station,
                       .addresses = list_addresses,
                       .collect = collect_batch,
                       .submit = submit_batch};

}  // namespace
}  // namespace anyverbs::relay

extern "C" [[gnu::visibility("default")]] const anyverbs::relay::Entry* anyverbs_private_relay(
    std::uint32_t version) {
  return version == anyverbs::relay::kEntryVersion ? &anyverbs::relay::kEntry : nullptr;
}
