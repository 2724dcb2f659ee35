// The conformance suite's command line.
#include <getopt.h>

#include <charconv>
#include <iostream>
#include <stdexcept>
#include <string_view>

#include "skip_list.h"
#include "suite.h"

namespace anyverbs::test {
namespace {

constexpr std::string_view kUsage =
    "Usage: anyverbs-conformance [OPTION]... [--gtest_...]...\n"
    "  --device NAME       the RDMA device to test (default: the first)\n"
    "  --gid-index N       the GID that both ends use (default: 0)\n"
    "  --large             also send messages of 1 GiB\n"
    "  --skip-listed FILE  skip the tests that FILE lists\n";

int parse_gid_index(std::string_view text) {
  std::uint8_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw std::runtime_error{"--gid-index takes a number from 0 to 255"};
  }
  return index;
}

// Returns false if the user asked for help.
bool apply_options(int argc, char** argv) {
  constexpr option kOptions[] = {
      {"device", required_argument, nullptr, 'd'}, {"gid-index", required_argument, nullptr, 'g'},
      {"large", no_argument, nullptr, 'l'},        {"skip-listed", required_argument, nullptr, 's'},
      {"help", no_argument, nullptr, 'h'},         {}};
  for (int found = 0; (found = getopt_long(argc, argv, "h", kOptions, nullptr)) != -1;) {
    switch (found) {
      case 'd': default_target().device = optarg; break;
      case 'g': default_target().gid_index = parse_gid_index(optarg); break;
      case 'l': large_messages_wanted() = true; break;
      case 's': testing::UnitTest::GetInstance()->listeners().Append(new SkipList{optarg}); break;
      case 'h': return false;
      default: throw std::runtime_error{"--help lists the options"};
    }
  }
  if (optind < argc) throw std::runtime_error{std::string{"unexpected argument "} + argv[optind]};
  return true;
}

// Says what is under test, and turns a wrong device or GID into one error instead of hundreds.
void announce_target() {
  const Device device;
  if (device.gid().global.interface_id == 0) {
    throw std::runtime_error{"the GID at index " + std::to_string(device.gid_index()) +
                             " is empty"};
  }
  std::cout << "Testing " << ibv_get_device_name(device.context()->device) << ", GID index "
            << device.gid_index() << ", MTU " << mtu_bytes(device.port().active_mtu) << "\n";
}

}  // namespace
}  // namespace anyverbs::test

int main(int argc, char** argv) {
  using namespace anyverbs::test;
  testing::InitGoogleMock(&argc, argv);
  try {
    if (!apply_options(argc, argv)) {
      std::cout << "\n" << kUsage;
      return 0;
    }
    if (!GTEST_FLAG_GET(list_tests)) announce_target();
  } catch (const std::exception& error) {
    std::cerr << "anyverbs-conformance: " << error.what() << "\n";
    return 2;
  }
  return run_chosen_tests();
}
