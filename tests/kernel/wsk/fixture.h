#pragma once

#include "fake_provider.h"
#include "standin/eventually.h"

namespace anyverbs::wsk::test {

inline constexpr ULONG kInterface = 7;
inline constexpr IpAddress kLoopback = IpAddress::v4({127, 0, 0, 1});
inline constexpr IpAddress kHereOnLink{{0xFE, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
inline constexpr IpAddress kThereOnLink{{0xFE, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2}};

// One host's transport, and all that it sends.
class Wsk : public standin::KernelTest {
 protected:
  using Sends = standin::Network::Sends;

  Wsk() {
    network_.set_tap([this](const standin::Datagram& datagram) {
      sent_.push_back(datagram);
      ++sent_count_;
      return true;
    });
  }

  NTSTATUS open(standin::Host host = {}) {
    for (const IpAddress& address : {kHere, kHere6, kHereOnLink}) {
      host.addresses.push_back({address, kInterface, 9000});
    }
    host.addresses.push_back({kLoopback, 1, MAXULONG});
    network_.add_host(host);
    return provider_.open();
  }

  // The network cannot know of packets that wait for the sender's thread.
  std::vector<standin::Datagram> take_sent(std::size_t awaited = 0) {
    EXPECT_TRUE(standin::eventually([&] { return sent_count_ >= awaited; }));
    network_.settle();
    sent_count_ = 0;
    return std::exchange(sent_, {});
  }

  std::vector<FakeProvider::Arrival> arrivals_of(std::vector<standin::Datagram> datagrams) {
    network_.inject(std::move(datagrams));
    network_.settle();
    return provider_.take_arrivals();
  }

  // How often the debugger has been told `text`.
  std::size_t logged(const std::string& text) {
    log_ += standin::take_debug_output();
    std::size_t count = 0;
    for (auto at = log_.find(text); at != std::string::npos; at = log_.find(text, at + 1)) ++count;
    return count;
  }

  std::string log_;
  std::vector<standin::Datagram> sent_;
  std::atomic<std::size_t> sent_count_ = 0;
  standin::Network network_;
  FakeProvider provider_;
};

}  // namespace anyverbs::wsk::test
