#include "check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "commands.h"
#include "inventory.h"
#include "launch/launch.h"
#include "launch/system.h"
#include "support/settings.h"
#include "support/words.h"

namespace anyverbs::cli {
namespace {

struct Suite {
  std::string name;
  std::vector<std::string> command;  // For `anyverbs`.
};

DeviceInfo find_device(const CheckOptions& options) {
  std::vector<DeviceInfo> devices = take_inventory();
  if (!options.provider.empty()) {
    std::erase_if(devices, [](const DeviceInfo& device) { return device.kind == "soft"; });
    if (devices.empty()) throw std::runtime_error{options.provider + " gives no adapter"};
    if (options.device.empty()) return devices.front();
  }
  auto found = std::ranges::find(devices, options.device, &DeviceInfo::name);
  if (found == devices.end()) {
    found = std::ranges::find_if(
        devices, [&](const DeviceInfo& device) { return same_word(device.name, options.device); });
  }
  if (found != devices.end()) return *found;

  std::vector<std::string> names(devices.size());
  std::ranges::transform(devices, names.begin(), &DeviceInfo::name);
  throw std::runtime_error{fmt::format(
      "there is no device named \"{}\"{}; available: {}", options.device,
      settings().devices.empty() || !options.provider.empty() ? "" : " in ANYVERBS_DEVICES",
      names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")))};
}

// One that can be given to rdmacm as it is.
bool is_ip_address(const GidInfo& gid) {
  return gid.type == "RoCEv2" && !gid.address.starts_with("fe80:");
}

// The suites use the first port. IPv4 is preferred to IPv6, and that to any other GID.
GidInfo choose_gid(const DeviceInfo& device, std::optional<unsigned> index) {
  if (!device.error.empty()) throw std::runtime_error{device.name + ": " + device.error};
  if (device.ports.empty() || device.ports.front().gids.empty()) {
    throw std::runtime_error{device.name + " has no GID on port 1"};
  }
  const std::vector<GidInfo>& gids = device.ports.front().gids;
  if (!index) {
    return *std::ranges::min_element(gids, {}, [](const GidInfo& gid) {
      return std::pair{!is_ip_address(gid), gid.address.find(':') != std::string::npos};
    });
  }
  const auto found = std::ranges::find(gids, *index, &GidInfo::index);
  if (found != gids.end()) return *found;
  throw std::runtime_error{fmt::format(
      "{} has no GID at index {}; `anyverbs devices` lists those it has", device.name, *index)};
}

Suite suite_in(const std::string& program, const std::string& name, const DeviceInfo& device,
               const std::string& skips, const std::vector<std::string>& arguments) {
  const std::optional<std::string> path = os::file_beside_program(program + os::kProgramSuffix);
  if (!path) {
    throw std::runtime_error{fmt::format(
        "{0} is not beside this command. In the source folder, run `cmake --preset {1} && cmake "
        "--build --preset {1} --target anyverbs-check`, and use the anyverbs in build/{1}/bin",
        program, kHasNetworkDirect ? "windows-test" : "test")};
  }
  Suite suite{name, {"run", *path, "--gtest_brief=1"}};
  suite.command.insert(suite.command.end(), arguments.begin(), arguments.end());
  if (!skips.empty()) suite.command.insert(suite.command.end(), {"--skip-listed", skips});
  // What no provider can pass. Only a build for Windows has these files.
  const std::optional<std::string> lacking = os::file_beside_program(program + "-netdirect.txt");
  if (lacking && device.kind != "soft") {
    suite.command.insert(suite.command.end(), {"--skip-listed", *lacking});
  }
  return suite;
}

std::vector<Suite> plan(const CheckOptions& options, const DeviceInfo& device) {
  const GidInfo gid = choose_gid(device, options.gid_index);
  std::vector<Suite> suites;
  if (options.only != "rdmacm") {
    suites.push_back(suite_in("anyverbs-conformance", "verbs", device, options.verbs_skips,
                              {"--device", device.name, "--gid-index", std::to_string(gid.index)}));
  }
  if (options.only == "verbs") return suites;
  if (options.address.empty() && !is_ip_address(gid)) {
    throw std::runtime_error{fmt::format(
        "GID {} of {} is not an IP address for rdmacm to use: give --address, or --only verbs",
        gid.index, device.name)};
  }
  suites.push_back(suite_in("anyverbs-rdmacm-tests", "rdmacm", device, options.rdmacm_skips,
                            {"--device", device.name, "--address",
                             options.address.empty() ? gid.address : options.address}));
  return suites;
}

}  // namespace

int check(const CheckOptions& options) {
  if (!settings().error.empty()) throw std::runtime_error{settings().error};
  if (!options.provider.empty()) {
    if (!kHasNetworkDirect) {
      throw std::runtime_error{"NetworkDirect providers are for Windows: use anyverbs.exe"};
    }
    // Before the first verbs call, which reads them.
    os::set_environment("ANYVERBS_ND_PROVIDER", options.provider);
    os::set_environment("ANYVERBS_DEVICES", "card,soft");
  }
  // The suites expect to be refused what these would add.
  for (const char* const name : {"ANYVERBS_ND_IMMEDIATE", "ANYVERBS_ND_WAIT_FOR_RECEIVE"}) {
    os::set_environment(name, "0");
  }
  const DeviceInfo device = find_device(options);
  const std::vector<Suite> suites = plan(options, device);

  // No other device may pass a test for it. Soft devices also answer for loopback.
  os::set_environment("ANYVERBS_DEVICES", device.name + (device.kind == "soft" ? ",soft" : ""));
  // The suites make thousands of mistakes on purpose.
  if (settings().log == Settings{}.log) os::set_environment("ANYVERBS_LOG", "error");

  std::vector<std::string> verdicts;
  bool all_passed = true;
  for (const Suite& suite : suites) {
    say(fmt::format("== {} on {}", suite.name, device.name));
    const int status = os::run_again(suite.command);
    all_passed &= status == 0;
    verdicts.push_back(suite.name + (status == 0 ? " passed"
                                     : status == 1
                                         ? " FAILED"
                                         : fmt::format(" FAILED to finish ({})", status)));
  }
  say(fmt::format("{}: {}", device.name, fmt::join(verdicts, ", ")));
  return all_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace anyverbs::cli
