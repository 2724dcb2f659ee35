// Keeps the provider told of the host's addresses. It is for PASSIVE_LEVEL.
#pragma once

#include <array>

#include "ndk/provider.h"
#include "wsk/complaint.h"

namespace anyverbs::wsk {

class AddressWatch {
 public:
  explicit AddressWatch(ndk::Provider& provider);

  NTSTATUS start(bool with_ipv6);
  // Also after a start that failed. No call of the provider is running once it returns.
  void stop();

 private:
  NTSTATUS publish();
  NTSTATUS read_and_publish();

  ndk::Provider& provider_;
  ADDRESS_FAMILY family_ = AF_UNSPEC;
  HANDLE address_changes_ = nullptr;
  HANDLE interface_changes_ = nullptr;
  Complaint stale_;
  // Set while nobody publishes. A fast mutex would raise the IRQL above what IP Helper allows.
  KEVENT turn_;
  std::array<ndk::LocalAddress, ndk::Provider::kMaxAddresses> addresses_;
};

}  // namespace anyverbs::wsk
