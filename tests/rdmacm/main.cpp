// The rdma_cm suite's command line. It uses the public API alone, so it runs on any RDMA stack.
#include <getopt.h>

#include <iostream>

#include "fixture.h"
#include "skip_list.h"

namespace {

constexpr const char* kUsage =
    "Usage: anyverbs-rdmacm-tests [OPTION]... [--gtest_...]...\n"
    "  --address IP        an RDMA device's address, for both ends (default: 127.0.0.1)\n"
    "  --device NAME       fail unless the address goes to this device\n"
    "  --skip-listed FILE  skip the tests that FILE lists\n";

}  // namespace

int main(int argc, char** argv) {
  using namespace anyverbs::test;
  testing::InitGoogleMock(&argc, argv);
  constexpr option kOptions[] = {{"address", required_argument, nullptr, 'a'},
                                 {"device", required_argument, nullptr, 'd'},
                                 {"skip-listed", required_argument, nullptr, 's'},
                                 {}};
  try {
    std::string device;
    for (int found = 0; (found = getopt_long(argc, argv, "", kOptions, nullptr)) != -1;) {
      if (found == 'a') {
        cm::here() = cm::Address{optarg};
      } else if (found == 'd') {
        device = optarg;
      } else if (found == 's') {
        testing::UnitTest::GetInstance()->listeners().Append(new SkipList{optarg});
      } else {
        std::cerr << kUsage;
        return 2;
      }
    }
    cm::be_peer_if_asked();
    const cm::Channel channel;
    if (rdma_bind_addr(channel.new_id(), cm::here()) != 0 && errno == EADDRNOTAVAIL) {
      throw std::runtime_error{cm::here().host() + " is not an address of this host"};
    }
    const cm::Id id = channel.id_on_device();
    if (!device.empty() && device != id->verbs->device->name) {
      throw std::runtime_error{cm::here().host() + " goes to " + id->verbs->device->name +
                               ", not to " + device};
    }
    std::cout << "Testing " << cm::here().host() << " on " << id->verbs->device->name << "\n";
  } catch (const std::exception& error) {
    std::cerr << "anyverbs-rdmacm-tests: " << error.what() << "\n";
    return 2;
  }
  return run_chosen_tests();
}
