// interface_peer INTERFACE server|client OWN-ADDRESS SERVER-ADDRESS PORT ROUNDS: one end of rping's
// protocol, through any interface.
//
// In a round the client offers a text, which the server READs; then it offers empty memory, to
// which the server WRITEs the text back. The server follows each with a message that says "go on".
#include <ws2tcpip.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "interfaces.h"

namespace interfaces {
namespace {

// On the wire each field is in network byte order.
struct Offer {
  std::uint64_t address;
  std::uint32_t rkey;
  std::uint32_t bytes;

  Offer swapped() const { return {_byteswap_uint64(address), htonl(rkey), htonl(bytes)}; }
};

constexpr std::uint32_t kTextBytes = 3000;
constexpr Link::Local kSent{0, sizeof(Offer)};
constexpr Link::Local kReceived{64, sizeof(Offer)};
constexpr Link::Local kText{4096, kTextBytes};
constexpr Link::Local kEcho{8192, kTextBytes};
enum : std::uint64_t { kRequestId = 1, kReceiveId };

void require(bool holds, const char* complaint) {
  if (!holds) throw std::runtime_error{complaint};
}

class Rping {
 public:
  explicit Rping(Link& link) : link_{link} { link_.receive(kReceiveId, kReceived); }

  // Each returns the round's text.
  std::string ping(int round) {
    std::string text = "rdma-ping-" + std::to_string(round) + ": ";
    while (text.size() < kTextBytes - 1)
      text += static_cast<char>('a' + (round + text.size()) % 26);
    std::memcpy(at(kText), text.c_str(), kTextBytes);
    std::memset(at(kEcho), '?', kTextBytes);
    offer(kText);
    offer(kEcho);
    require(std::memcmp(at(kText), at(kEcho), kTextBytes) == 0, "another text came back");
    return {at(kEcho), kTextBytes};
  }

  std::string answer() {
    const Offer source = await_message();
    require(source.bytes <= kTextBytes, "the text is too long");
    const Link::Local text{kText.offset, source.bytes};
    link_.read(kRequestId, text, {source.address, source.rkey});
    await_request();
    send({});

    const Offer sink = await_message();
    link_.write(kRequestId, text, {sink.address, sink.rkey});
    await_request();
    send({});
    return {at(text), text.bytes};
  }

 private:
  char* at(Link::Local part) { return reinterpret_cast<char*>(&link_.memory()[part.offset]); }

  // The peer's next message may overtake the completion of our own.
  std::uint64_t take_completion() {
    const Link::Completion done = await_completion(link_);
    require(done.succeeded, "a completion has failed");
    if (done.id == kReceiveId) {
      require(done.bytes == sizeof(Offer), "a message has the wrong size");
      std::memcpy(&message_.emplace(), at(kReceived), sizeof(Offer));
    }
    return done.id;
  }
  void await_request() {
    while (take_completion() != kRequestId) {
    }
  }
  Offer await_message() {
    while (!message_) take_completion();
    const Offer came = message_->swapped();
    message_.reset();
    link_.receive(kReceiveId, kReceived);
    return came;
  }

  void send(const Offer& message) {
    const Offer on_the_wire = message.swapped();
    std::memcpy(at(kSent), &on_the_wire, sizeof on_the_wire);
    link_.send(kRequestId, kSent);
    await_request();
  }
  void offer(Link::Local part) {
    const Link::Remote remote = link_.expose(part.offset);
    send({remote.address, remote.rkey, part.bytes});
    await_message();
  }

  Link& link_;
  std::optional<Offer> message_;
};

in_addr parse_address(const std::string& text) {
  in_addr address{};
  require(inet_pton(AF_INET, text.c_str(), &address) == 1, "an address is not IPv4");
  return address;
}

void run(const std::vector<std::string>& words) {
  require(words.size() == 6, "give INTERFACE server|client OWN-ADDRESS SERVER-ADDRESS PORT ROUNDS");
  const auto* const chosen = std::ranges::find_if(
      kInterfaces, [&](const Interface& each) { return words[0] == each.name; });
  require(chosen != std::end(kInterfaces), "there is no such interface");
  const bool serves = words[1] == "server";
  const auto port = static_cast<std::uint16_t>(std::stoi(words[4]));

  const std::unique_ptr<Link> link = chosen->open(parse_address(words[2]));
  Rping rping{*link};
  if (serves) {
    link->listen(port);
    link->accept();
  } else {
    link->connect({AF_INET, htons(port), parse_address(words[3])});
  }
  for (int round = 0; round < std::stoi(words[5]); ++round) {
    std::printf("ping data: %.24s\n", (serves ? rping.answer() : rping.ping(round)).c_str());
    std::fflush(stdout);
  }
  // Debian's client gives up its last round if it hears of the end first.
  serves ? link->await_disconnection() : link->disconnect();
}

}  // namespace
}  // namespace interfaces

int main(int argc, char** argv) {
  try {
    interfaces::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "interface_peer: %s\n", error.what());
    return 1;
  }
}
