#include "driver/relay_device.h"

#include <cstring>

#include "driver/nt.h"

namespace anyverbs::driver {

static_assert(relay::kMaxAddresses <= ndk::Provider::kMaxAddresses);

RelayDevice::RelayDevice(ndk::Provider& provider, PortKeeper& port)
    : provider_{provider}, port_{port}, transport_{provider} {
  KeInitializeSpinLock(&lock_);
  KeInitializeEvent(&all_left_, SynchronizationEvent, FALSE);
}

NTSTATUS RelayDevice::open(FILE_OBJECT* file) {
  if (file->FileName.Length != 0) return STATUS_OBJECT_NAME_NOT_FOUND;
  const PassiveLock::Guard exclusive{mutex_};
  if (shut_) return STATUS_DELETE_PENDING;
  if (relay_ != nullptr) return refused("a relay is attached already", STATUS_SHARING_VIOLATION);
  if (!transport_.open()) {
    return refused("no memory for the relay's queue", STATUS_INSUFFICIENT_RESOURCES);
  }
  port_.give_up();
  const SpinGuard guard{lock_};
  relay_ = file;
  return STATUS_SUCCESS;
}

void RelayDevice::close(FILE_OBJECT* file) {
  const PassiveLock::Guard exclusive{mutex_};
  if (relay_ == nullptr || file != relay_) return;
  end_session();
  port_.take_again();
}

void RelayDevice::shut_down() {
  const PassiveLock::Guard exclusive{mutex_};
  shut_ = true;
  if (relay_ != nullptr) end_session();
}

void RelayDevice::end_session() {
  bool busy = false;
  {
    const SpinGuard guard{lock_};
    relay_ = nullptr;
    greeted_ = false;
    busy = inside_ != 0;
  }
  if (busy) KeWaitForSingleObject(&all_left_, Executive, KernelMode, FALSE, nullptr);
  provider_.attach(nullptr);
  provider_.set_addresses({});
  transport_.close();
}

NTSTATUS RelayDevice::check_caller(FILE_OBJECT* file) const {
  if (relay_ == nullptr || file != relay_) return STATUS_FILE_CLOSED;
  return greeted_ ? STATUS_SUCCESS
                  : refused("the relay has not agreed on a version", STATUS_INVALID_DEVICE_STATE);
}

NTSTATUS RelayDevice::enter(FILE_OBJECT* file) {
  const SpinGuard guard{lock_};
  const NTSTATUS status = check_caller(file);
  if (NT_SUCCESS(status)) ++inside_;
  return status;
}

void RelayDevice::leave() {
  bool awaited = false;
  {
    const SpinGuard guard{lock_};
    awaited = --inside_ == 0 && relay_ == nullptr;
  }
  if (awaited) KeSetEvent(&all_left_, IO_NO_INCREMENT, FALSE);
}

// Every code is METHOD_BUFFERED, so what is read here is the system's copy, which the caller cannot
// change.
NTSTATUS RelayDevice::control(IRP* irp) {
  const IO_STACK_LOCATION& request = *IoGetCurrentIrpStackLocation(irp);
  const ULONG code = request.Parameters.DeviceIoControl.IoControlCode;
  const std::size_t output_bytes = request.Parameters.DeviceIoControl.OutputBufferLength;
  if (code != relay::kHello && code != relay::kSetAddresses && code != relay::kDeliver &&
      code != relay::kFetch) {
    return complete(irp, refused("unknown relay request", STATUS_INVALID_DEVICE_REQUEST));
  }
  const std::span input{static_cast<std::byte*>(irp->AssociatedIrp.SystemBuffer),
                        request.Parameters.DeviceIoControl.InputBufferLength};
  if (code == relay::kHello) {
    const NTSTATUS status = greet(request.FileObject, input, output_bytes);
    return complete(irp, status, NT_SUCCESS(status) ? sizeof(relay::Hello) : 0);
  }
  if (code == relay::kFetch ? !input.empty() : output_bytes != 0) {
    return complete(irp, refused("a relay request has a stray buffer", STATUS_INVALID_PARAMETER));
  }
  if (code == relay::kSetAddresses) return complete(irp, set_addresses(request.FileObject, input));
  if (code == relay::kFetch && output_bytes < relay::kBatchBytes) {
    return complete(irp, refused("a fetch has no room for a batch", STATUS_BUFFER_TOO_SMALL));
  }

  NTSTATUS status = enter(request.FileObject);
  if (!NT_SUCCESS(status)) return complete(irp, status);
  status = code == relay::kFetch ? transport_.fetch(irp) : complete(irp, deliver(input));
  leave();
  return status;
}

NTSTATUS RelayDevice::greet(FILE_OBJECT* file, std::span<std::byte> buffer,
                            std::size_t output_bytes) {
  if (buffer.size() != sizeof(relay::Hello) || output_bytes < sizeof(relay::Hello)) {
    return refused("the relay's greeting has the wrong size", STATUS_INVALID_PARAMETER);
  }
  const relay::Hello ours;
  relay::Hello theirs;
  std::memcpy(&theirs, buffer.data(), sizeof theirs);
  std::memcpy(buffer.data(), &ours, sizeof ours);

  const PassiveLock::Guard exclusive{mutex_};
  if (relay_ == nullptr) return STATUS_FILE_CLOSED;
  // Wine gives a second relay a handle although open() has refused it.
  if (file != relay_) return STATUS_SHARING_VIOLATION;
  if (theirs.version != ours.version) {
    log_failure("the relay is of another version", STATUS_REVISION_MISMATCH);
  } else if (!greeted_) {
    provider_.attach(&transport_);
    const SpinGuard guard{lock_};
    greeted_ = true;
  }
  return STATUS_SUCCESS;
}

NTSTATUS RelayDevice::set_addresses(FILE_OBJECT* file, Input input) {
  const PassiveLock::Guard exclusive{mutex_};
  if (const NTSTATUS status = check_caller(file); !NT_SUCCESS(status)) return status;
  const std::size_t count = input.size() / sizeof(relay::Address);
  if (input.size() % sizeof(relay::Address) != 0 || count > addresses_.size()) {
    return refused("the relay's list of addresses has the wrong size", STATUS_INVALID_PARAMETER);
  }
  for (std::size_t index = 0; index < count; ++index) {
    relay::Address given;
    std::memcpy(&given, input.data() + index * sizeof given, sizeof given);
    if (!given.is_valid()) {
      return refused("the relay gave a bad address or MTU", STATUS_INVALID_PARAMETER);
    }
    addresses_[index] = {given.address, given.interface_index, given.roce_mtu};
  }
  provider_.set_addresses({addresses_.data(), count});
  return STATUS_SUCCESS;
}

NTSTATUS RelayDevice::deliver(Input batch) {
  if (batch.size() > relay::kBatchBytes || !relay::holds_only_packets(batch)) {
    return refused("the relay delivered a malformed batch", STATUS_INVALID_PARAMETER);
  }
  relay::Reader reader{batch};
  for (relay::Record record; reader.next(record);) {
    provider_.receive(record.route.as<wire::Route>(), record.packet, !reader.at_end());
  }
  return STATUS_SUCCESS;
}

}  // namespace anyverbs::driver
