// anyverbs.sys on the stand-in kernel, with the two kinds of caller that it has.
#pragma once

#include <ntddk.h>
// After it.
#include <anyverbs/ndk_device.h>

#include <atomic>
#include <cstring>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "base/relay_protocol.h"
#include "driver/driver.h"
#include "standin/checks.h"
#include "standin/eventually.h"
#include "standin/host.h"

namespace anyverbs::driver {

using standin::eventually;
using Buffer = std::vector<std::byte>;

inline constexpr IpAddress kHere = IpAddress::v4({192, 0, 2, 1});
inline constexpr IpAddress kThere = IpAddress::v4({192, 0, 2, 2});

template <class... Parts>
Buffer bytes_of(const Parts&... parts) {
  Buffer bytes((sizeof parts + ...));
  std::byte* to = bytes.data();
  ((std::memcpy(to, &parts, sizeof parts), to += sizeof parts), ...);
  return bytes;
}

class Loaded {
 public:
  explicit Loaded(standin::Parameters parameters = {{L"WinsockKernel", 0}}) {
    standin::set_parameters(std::move(parameters));
    status = standin::load_driver(load, object_);
    standin::set_parameters({});
  }
  ~Loaded() { unload(); }

  void unload() {
    if (object_ != nullptr) standin::unload_driver(std::exchange(object_, nullptr));
  }

  // As Wine does. The driver hears no more of the files that are open.
  void unload_by_force() {
    std::exchange(object_->DriverUnload, [](DRIVER_OBJECT*) {})(object_);
    for (PDRIVER_DISPATCH& routine : object_->MajorFunction) {
      routine = [](DEVICE_OBJECT*, IRP* irp) {
        irp->IoStatus = {STATUS_DEVICE_REMOVED, 0};
        IoCompleteRequest(irp, IO_NO_INCREMENT);
        return STATUS_DEVICE_REMOVED;
      };
    }
  }

  NTSTATUS status;

 private:
  DRIVER_OBJECT* object_ = nullptr;
};

// An overlapped DeviceIoControl, which must have ended before it is destroyed.
class Request {
 public:
  Request(FILE_OBJECT* file, ULONG code, const Buffer& input, std::size_t output_bytes)
      : output_(output_bytes) {
    standin::start_control(file, code, input.data(), input.size(), output_.data(), output_bytes,
                           done_, result_, &irp);
  }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() { wait(); }

  bool pending() { return KeReadStateEvent(&done_) == 0; }
  NTSTATUS wait() {
    LARGE_INTEGER minute;
    minute.QuadPart = -600'000'000;
    EXPECT_EQ(KeWaitForSingleObject(&done_, Executive, KernelMode, FALSE, &minute), STATUS_SUCCESS);
    return result_.Status;
  }
  Buffer output() {
    wait();
    return {output_.begin(), output_.begin() + static_cast<std::ptrdiff_t>(result_.Information)};
  }

  IRP* irp = nullptr;  // While it is pending.

 private:
  Buffer output_;
  KEVENT done_;
  IO_STATUS_BLOCK result_{};
};

class Relay {
 public:
  Relay() { status = standin::open_file(relay::kLinkName, file); }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() { close(); }

  void close() {
    if (file != nullptr) standin::close_file(std::exchange(file, nullptr));
  }
  NTSTATUS ask(ULONG code, const Buffer& input, std::size_t output_bytes = 0) const {
    return Request{file, code, input, output_bytes}.wait();
  }
  // Whether it got as far as giving the driver kHere.
  bool begin() const {
    return file != nullptr && NT_SUCCESS(ask(relay::kHello, bytes_of(relay::Hello{}), 4)) &&
           NT_SUCCESS(ask(relay::kSetAddresses, bytes_of(relay::Address{kHere, 1})));
  }
  Request fetch() const { return {file, relay::kFetch, {}, relay::kBatchBytes}; }

  NTSTATUS status;
  FILE_OBJECT* file = nullptr;
};

inline std::vector<relay::Record> records_in(const Buffer& batch) {
  std::vector<relay::Record> records;
  relay::Reader reader{batch};
  for (relay::Record record; reader.next(record);) records.push_back(record);
  EXPECT_TRUE(reader.at_end());
  return records;
}

inline SOCKADDR_IN socket_address(const IpAddress& address, std::uint16_t port) {
  SOCKADDR_IN result{};
  result.sin_family = AF_INET;
  result.sin_port = __builtin_bswap16(port);
  std::memcpy(&result.sin_addr, &address.bytes[IpAddress::kV4Offset], 4);
  return result;
}

// A cooperating driver. It leaves its objects for close_adapter to end.
class Consumer {
 public:
  Consumer() {
    UNICODE_STRING name = RTL_CONSTANT_STRING(ANYVERBS_NDK_DEVICE_NAME);
    if (!NT_SUCCESS(IoGetDeviceObjectPointer(&name, FILE_READ_DATA, &file_, &device_))) return;
    if (NT_SUCCESS(ask_for_table(table_))) table_.open_adapter(table_.context, 0, &adapter);
  }
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer() {
    if (adapter != nullptr) table_.close_adapter(table_.context, adapter);
    if (file_ != nullptr) ObDereferenceObject(file_);
  }

  NTSTATUS ask_for_table(ANYVERBS_NDK_TABLE& table, ULONG input_bytes = sizeof(ANYVERBS_NDK_TABLE),
                         ULONG output_bytes = sizeof(ANYVERBS_NDK_TABLE),
                         ULONG code = IOCTL_ANYVERBS_NDK_GET_TABLE) {
    KEVENT done;
    KeInitializeEvent(&done, NotificationEvent, FALSE);
    IO_STATUS_BLOCK result{};
    IRP* const irp = IoBuildDeviceIoControlRequest(code, device_, &table, input_bytes, &table,
                                                   output_bytes, TRUE, &done, &result);
    return irp != nullptr ? IoCallDriver(device_, irp) : STATUS_INSUFFICIENT_RESOURCES;
  }

  // Null after a failure.
  NDK_LISTENER* listen(const IpAddress& address, std::uint16_t port) {
    NDK_LISTENER* listener = nullptr;
    const NDK_FN_CONNECT_EVENT_CALLBACK count = [](void* self, NDK_CONNECTOR*) {
      ++static_cast<Consumer*>(self)->requests;
    };
    if (adapter == nullptr || adapter->Dispatch->NdkCreateListener(adapter, count, this, nullptr,
                                                                   nullptr, &listener) != 0) {
      return nullptr;
    }
    SOCKADDR_IN local = socket_address(address, port);
    const NTSTATUS status = listener->Dispatch->NdkListen(
        listener, reinterpret_cast<SOCKADDR*>(&local), sizeof local, nullptr, nullptr);
    return status == STATUS_SUCCESS ? listener : nullptr;
  }

  // From kHere. Whether it has begun.
  bool connect(const IpAddress& address, std::uint16_t port) {
    NDK_PD* pd = nullptr;
    NDK_CQ* cq = nullptr;
    NDK_QP* qp = nullptr;
    NDK_CONNECTOR* connector = nullptr;
    if (adapter == nullptr || adapter->Dispatch->NdkCreatePd(adapter, nullptr, nullptr, &pd) != 0 ||
        adapter->Dispatch->NdkCreateCq(
            adapter, 2, [](void*, NTSTATUS) {}, nullptr, nullptr, nullptr, nullptr, &cq) != 0 ||
        pd->Dispatch->NdkCreateQp(pd, cq, cq, nullptr, 1, 1, 1, 1, 0, nullptr, nullptr, &qp) != 0 ||
        adapter->Dispatch->NdkCreateConnector(adapter, nullptr, nullptr, &connector) != 0) {
      return false;
    }
    SOCKADDR_IN local = socket_address(kHere, 0);
    SOCKADDR_IN remote = socket_address(address, port);
    const NDK_FN_REQUEST_COMPLETION count = [](void* self, NTSTATUS) {
      ++static_cast<Consumer*>(self)->endings;
    };
    return connector->Dispatch->NdkConnect(connector, qp, reinterpret_cast<SOCKADDR*>(&local),
                                           sizeof local, reinterpret_cast<SOCKADDR*>(&remote),
                                           sizeof remote, 1, 1, nullptr, 0, count,
                                           this) == STATUS_PENDING;
  }

  NDK_ADAPTER* adapter = nullptr;
  std::atomic<int> requests = 0;  // That its listeners have had.
  std::atomic<int> endings = 0;   // Of its attempts to connect.

 private:
  FILE_OBJECT* file_ = nullptr;
  DEVICE_OBJECT* device_ = nullptr;
  ANYVERBS_NDK_TABLE table_{ANYVERBS_NDK_VERSION};
};

}  // namespace anyverbs::driver
