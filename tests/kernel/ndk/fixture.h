// Two hosts on a wire.
#pragma once

#include "consumer.h"
#include "standin/checks.h"
#include "wire.h"

#define ASSERT_OK(status) ASSERT_EQ(status, STATUS_SUCCESS)
#define EXPECT_OK(status) EXPECT_EQ(status, STATUS_SUCCESS)

namespace ndk_test {

inline constexpr std::array<std::uint8_t, 4> kClientHost{10, 0, 0, 1};
inline constexpr std::array<std::uint8_t, 4> kServerHost{10, 0, 0, 2};
inline const Address kService{kServerHost, 7471};

// A provider with one adapter, which is null if there was no room.
class Station {
 public:
  Station(Wire& wire, std::array<std::uint8_t, 4> host)
      : provider{Provider::create({host[3]})}, wire_{wire} {
    if (provider == nullptr) return;
    wire.join(*provider, IpAddress::v4(host));
    provider->open_adapter(0, &adapter);
  }
  ~Station() { unload(); }

  void unload() {
    if (provider == nullptr) return;
    wire_.leave(*provider);
    std::exchange(provider, nullptr)->destroy();
  }

  Provider* provider;
  NDK_ADAPTER* adapter = nullptr;

 private:
  Wire& wire_;
};

inline void connect(Side& client, Side& server, Address service = kService) {
  ASSERT_EQ(client.start_connect(service), STATUS_PENDING);
  ASSERT_OK(server.requests.wait());
  ASSERT_EQ(server.start_accept(), STATUS_PENDING);
  ASSERT_OK(client.done.wait());
  ASSERT_OK(client.complete_connect());
  ASSERT_OK(server.done.wait());
}

class Listening : public standin::KernelTest {
 protected:
  void SetUp() override {
    ASSERT_OK(client.open(near.adapter));
    ASSERT_OK(server.open(far.adapter));
    ASSERT_OK(server.listen(kService));
    client.memory.scramble(1);
  }

  Side client, server, other;
  Calls first, second, third;
  Wire wire;
  Station near{wire, kClientHost};
  Station far{wire, kServerHost};
};

class Connected : public Listening {
 protected:
  void SetUp() override {
    Listening::SetUp();
    connect(client, server);
  }
};

}  // namespace ndk_test
