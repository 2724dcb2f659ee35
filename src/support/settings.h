// The ANYVERBS_* environment variables. docs/settings.md describes each.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/datagram_names.h"
#include "support/faults.h"
#include "support/log.h"

namespace anyverbs {

enum class LinkChoice : std::uint8_t { kAuto, kUdp };

struct Settings {
  std::uint16_t port = 4791;            // ANYVERBS_PORT
  LogLevel log = LogLevel::kWarn;       // ANYVERBS_LOG
  std::vector<std::string> devices;     // ANYVERBS_DEVICES, word by word
  LinkChoice link = LinkChoice::kAuto;  // ANYVERBS_LINK
  bool zero_copy = false;               // ANYVERBS_ZERO_COPY
  bool kernel_copy = true;              // ANYVERBS_KERNEL_COPY
  bool share_port = true;               // ANYVERBS_SHARE_PORT
  bool raw = true;                      // ANYVERBS_RAW
  bool sysfs = true;                    // ANYVERBS_SYSFS
  bool nd_catalog = true;               // ANYVERBS_ND_CATALOG

  std::vector<std::string> nd_providers;  // ANYVERBS_ND_PROVIDER
  bool nd_immediate = false;              // ANYVERBS_ND_IMMEDIATE
  bool nd_wait_for_receive = false;       // ANYVERBS_ND_WAIT_FOR_RECEIVE

  bool sdp = false;                     // ANYVERBS_STREAM_PROTOCOL
  std::uint32_t socket_spin = 200;      // ANYVERBS_SOCKET_SPIN, in microseconds
  std::vector<DatagramName> datagrams;  // ANYVERBS_DATAGRAMS

  Faults faults;        // ANYVERBS_FAULTS
  std::string capture;  // ANYVERBS_CAPTURE

  // Whether every message must go as packets, and each packet be looked at.
  bool taps_packets() const { return faults.any() || !capture.empty(); }

  // Empty if all is well; otherwise names the mistyped setting and what it accepts.
  std::string error;
};

// `environment` holds "NAME=value" strings and ends with a null pointer.
Settings parse_settings(const char* const* environment);

// This process's settings, read on first use.
const Settings& settings();

}  // namespace anyverbs
