// What all the objects share: statuses, and the ways in which a call ends.
#pragma once

#include <rdma/winverbs.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <memory>
#include <utility>

#include "common/lock.h"
#include "common/object.h"
#include "common/overlapped.h"
#include "common/refuse.h"

namespace anyverbs::winverbs {

using frontend::hold;
using frontend::ours;
using frontend::OverlappedFile;
using frontend::Owned;
using frontend::refuse;
using frontend::Requests;

// A provider's, which lasts as long as anything that came from the provider.
using File = std::shared_ptr<OverlappedFile>;

HRESULT status_of_failure(int error);
// Of an errno value.
inline HRESULT status_of(int error) { return error == 0 ? WV_SUCCESS : status_of_failure(error); }
// In a post, ENOMEM means that the queue is full.
inline HRESULT status_of_post(int error) {
  return error == ENOMEM ? WV_INSUFFICIENT_RESOURCES : status_of(error);
}
HRESULT null_argument();

// A number that does not fit becomes one that the device refuses, or lowers.
template <class Narrow>
Narrow saturate(SIZE_T number) {
  return static_cast<Narrow>(std::min<SIZE_T>(number, std::numeric_limits<Narrow>::max()));
}

// To or from network order.
inline std::uint16_t turn(std::uint16_t number) { return __builtin_bswap16(number); }
inline std::uint32_t turn(std::uint32_t number) { return __builtin_bswap32(number); }
inline std::uint64_t turn(std::uint64_t number) { return __builtin_bswap64(number); }

template <class Body>
HRESULT controlled(Body body) {
  return frontend::under_control(WV_NO_MEMORY, body);
}

// Makes a Kind, and gives it to the program if its open() succeeds.
template <class Kind, class Interface, class Open, class... Arguments>
HRESULT create(Interface** result, Open open, Arguments&&... arguments) {
  if (result == nullptr) return null_argument();
  *result = nullptr;
  return controlled([&] {
    frontend::Reference<Kind> object = frontend::make<Kind>(std::forward<Arguments>(arguments)...);
    const HRESULT status = open(*object);
    if (status == WV_SUCCESS) *result = object.release();
    return status;
  });
}

template <class Interface, const IID&... kIids>
class Overlapped : public frontend::ComObject<Interface, IID_IWVOverlapped, kIids...> {
 public:
  explicit Overlapped(File file) : file_{std::move(file)} {}
  const File& file() const { return file_; }

  HRESULT CancelOverlappedRequests() final {
    return controlled([this] {
      cancel();
      return WV_SUCCESS;
    });
  }

  HRESULT GetOverlappedResult(OVERLAPPED* overlapped, DWORD* bytes, BOOL wait) final {
    if (overlapped == nullptr) return null_argument();
    if (bytes != nullptr) *bytes = 0;
    return file_->result(*overlapped, wait != FALSE);
  }

 protected:
  // Runs under Control.
  virtual void cancel() {}
  void close() override { cancel(); }

  // The body of a call that takes an OVERLAPPED. `begin` gives WV_PENDING if it has kept the
  // request, and otherwise the result.
  template <class Begin>
  HRESULT request(OVERLAPPED* given, Begin begin) {
    OVERLAPPED own{.hEvent = reinterpret_cast<HANDLE>(OverlappedFile::kNoPacket)};
    const HRESULT status = begin(given != nullptr ? *given : own);
    if (given == nullptr) {
      return status == WV_PENDING ? file_->result(own, true) : status;
    }
    if (status == WV_SUCCESS) file_->succeed(*given);
    if (SUCCEEDED(status)) return WV_IO_PENDING;
    given->Internal = static_cast<ULONG>(status);
    return status;
  }

  template <class Begin>
  HRESULT controlled_request(OVERLAPPED* given, Begin begin) {
    return request(given,
                   [&](OVERLAPPED& pending) { return controlled([&] { return begin(pending); }); });
  }

 private:
  File file_;
};

}  // namespace anyverbs::winverbs
