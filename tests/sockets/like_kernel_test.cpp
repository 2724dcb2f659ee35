// The same random calls go to a TCP connection and to one of ours, and must have the same results.
// One end of each is here. The other is in a puppet process, so that it can be killed.
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <random>

#include "fixture.h"

namespace anyverbs::test {
namespace {

enum Stack : std::uint8_t { kKernel, kRsockets, kSdp, kPreloaded };

// The kernel's calls go round the C library, where `anyverbs run --sockets` does not see them.
#define ON_STACK(stack, name, ...)                                  \
  ((stack) == kKernel      ? syscall(SYS_##name, __VA_ARGS__)       \
   : (stack) == kPreloaded ? static_cast<long>(::name(__VA_ARGS__)) \
                           : static_cast<long>(r##name(__VA_ARGS__)))

enum class Act : std::uint8_t {
  kListen,
  kConnect,
  kAccept,
  kLook,
  kIsIdle,
  kIsAlone,
  kSend,
  kReceive,
  kPeek,
  kShutdown,
  kTakeError,
  kClose,
  kAbort
};
constexpr std::array kActNames{"listen",     "connect", "accept",  "look", "is idle",
                               "is alone",   "send",    "receive", "peek", "shutdown",
                               "take error", "close",   "abort"};

struct Call {
  Stack stack;
  Act act;
  std::uint32_t number = 0;  // A size, a port or a direction.
};

struct Outcome {
  long result = 0;  // An errno value is negated.
  std::uint64_t detail = 0;

  bool operator==(const Outcome&) const = default;
  friend std::ostream& operator<<(std::ostream& to, const Outcome& outcome) {
    return to << outcome.result << " and 0x" << std::hex << outcome.detail << std::dec;
  }
};

class End {
 public:
  Outcome perform(const Call& call) {
    std::uint64_t detail = 0;
    const long result = attempt(call, detail);
    return {result < 0 ? -errno : result, detail};
  }

 private:
  long attempt(const Call& call, std::uint64_t& detail) {
    const Stack stack = call.stack;
    int& socket = sockets_[stack];
    const auto set = [&](int level, int name, const auto& value) {
      return ON_STACK(stack, setsockopt, socket, level, name, &value, socklen_t{sizeof value});
    };
    Address address{INADDR_LOOPBACK, static_cast<std::uint16_t>(call.number)};
    socklen_t size = sizeof address;
    std::string text = text_of(call.number, call.number);
    switch (call.act) {
      case Act::kListen:
      case Act::kConnect:
        socket = must(ON_STACK(stack, socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
        must(set(IPPROTO_TCP, TCP_NODELAY, 1));
        if (stack == kSdp)
          must(set(ANYVERBS_SOL_SOCKET, ANYVERBS_SO_PROTOCOL, ANYVERBS_STREAM_SDP));
        if (call.act == Act::kConnect)
          return must(ON_STACK(stack, connect, socket, address.any(), size));
        must(ON_STACK(stack, bind, socket, address.any(), size));
        must(ON_STACK(stack, listen, socket, 1));
        must(ON_STACK(stack, getsockname, socket, address.any(), &size));
        return address.port();
      case Act::kAccept: {
        const int door = socket;
        socket = must(ON_STACK(stack, accept, door, address.any(), &size));
        doors_[stack] = door;
        return 0;
      }
      case Act::kLook: return look(stack, detail);
      case Act::kIsIdle:
        return stack == kKernel || stack == kPreloaded || info_of(socket).sending == 0;
      case Act::kIsAlone: return stack == kPreloaded || info_of(socket).connected == 0;
      case Act::kSend:
        return ON_STACK(stack, sendto, socket, text.data(), text.size(), MSG_NOSIGNAL, nullptr, 0);
      case Act::kReceive:
      case Act::kPeek: {
        const int flags = MSG_DONTWAIT | (call.act == Act::kPeek ? MSG_PEEK : MSG_WAITALL);
        const long taken =
            ON_STACK(stack, recvfrom, socket, text.data(), text.size(), flags, nullptr, nullptr);
        if (taken >= 0) detail = std::hash<std::string>{}(text.substr(0, taken));
        return taken;
      }
      case Act::kShutdown: return ON_STACK(stack, shutdown, socket, static_cast<int>(call.number));
      case Act::kTakeError: {
        int error = 0;
        size = sizeof error;
        must(ON_STACK(stack, getsockopt, socket, SOL_SOCKET, SO_ERROR, &error, &size));
        return error;
      }
      case Act::kAbort: must(set(SOL_SOCKET, SO_LINGER, linger{1, 0})); [[fallthrough]];
      case Act::kClose:
        if (doors_[stack] != 0) ON_STACK(stack, close, std::exchange(doors_[stack], 0));
        return ON_STACK(stack, close, socket);
    }
    return 0;
  }

  static anyverbs_stream_info info_of(int socket) {
    anyverbs_stream_info info{};
    socklen_t size = sizeof info;
    must(rgetsockopt(socket, ANYVERBS_SOL_SOCKET, ANYVERBS_SO_INFO, &info, &size));
    return info;
  }

  // All that shows without changing it: the unread bytes, poll's events, and whether it has a peer.
  long look(Stack stack, std::uint64_t& detail) const {
    const int socket = sockets_[stack];
    pollfd entry{socket, POLLIN | POLLOUT | POLLRDHUP, 0};
    timespec at_once{};
    int unread = 0;
    if (stack == kKernel) {
      syscall(SYS_ppoll, &entry, 1, &at_once, nullptr, 0);
      syscall(SYS_ioctl, socket, FIONREAD, &unread);
    } else if (stack == kPreloaded) {
      poll(&entry, 1, 0);
      ioctl(socket, FIONREAD, &unread);
    } else {
      rpoll(&entry, 1, 0);
      unread = static_cast<int>(info_of(socket).bytes_unread);
    }
    Address peer;
    socklen_t size = sizeof peer;
    detail = entry.revents |
             (ON_STACK(stack, getpeername, socket, peer.any(), &size) == 0 ? 0x10000 : 0);
    return unread;
  }

  std::array<int, 4> sockets_{};
  std::array<int, 4> doors_{};
};

constexpr int kPuppetsLine = 3;

class Puppet {
 public:
  Puppet() {
    std::array<int, 2> ends{};
    must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], kPuppetsLine);
    const std::array<const char*, 3> words{"anyverbs-sockets-tests", kPuppetFlag, nullptr};
    errno = posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr,
                        const_cast<char**>(words.data()), environ);
    must(-errno);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    line_ = ends[0];
  }
  Puppet(const Puppet&) = delete;
  ~Puppet() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    close(line_);
  }

  Outcome perform(const Call& call) const {
    Outcome outcome;
    must(write(line_, &call, sizeof call));
    if (read(line_, &outcome, sizeof outcome) != sizeof outcome)
      throw std::runtime_error{"the puppet has gone"};
    return outcome;
  }

 private:
  pid_t pid_ = 0;
  int line_ = -1;
};

class Scenario {
 public:
  Scenario(Stack ours, std::uint32_t seed, std::optional<Puppet>& puppet)
      : ours_{ours}, random_{seed}, puppet_{puppet} {
    if (!puppet) puppet.emplace();
    const int server = static_cast<int>(seed % 2);
    for (const Stack stack : {kKernel, ours}) {
      const auto port = static_cast<std::uint32_t>(perform(server, {stack, Act::kListen}).result);
      perform(1 - server, {stack, Act::kConnect, port});
      perform(server, {stack, Act::kAccept});
    }
  }

  // Returns the errors that it has met, and SIGKILL negated if it has killed the puppet.
  std::set<long> run() {
    if (ours_ == kPreloaded) warm_up();
    for (int steps = 0; steps < 30 && (is_open_[0] || is_open_[1]); ++steps) {
      step(static_cast<int>(random_() % 2));
      if (testing::Test::HasFailure()) return {};
    }
    for (const int end : {0, 1}) {
      if (is_open_[end]) both(end, Act::kClose);
    }
    return met_;
  }

 private:
  static constexpr int kPuppet = 1;
  // Less than TCP takes in at once.
  static constexpr long kMostUnread = 30'000;

  Outcome perform(int end, const Call& call) {
    return end == kPuppet ? puppet_->perform(call) : here_.perform(call);
  }

  void both(int end, Act act, std::uint32_t number = 0) {
    story_ += testing::PrintToString(end) + ": " + kActNames[static_cast<int>(act)] + " " +
              std::to_string(number) + "\n";
    const Outcome expected = perform(end, {kKernel, act, number});
    EXPECT_EQ(perform(end, {ours_, act, number}), expected) << story_;
    if (expected.result < 0) met_.insert(-expected.result);
    is_open_[end] = act != Act::kClose && act != Act::kAbort;
    settle();
  }

  // The kernel's loopback has done all by the time that a call returns, and we have not.
  void settle() {
    for (const int end : {0, 1}) {
      if (!is_open_[end]) continue;
      Outcome ours;
      Outcome expected;
      eventually([&] {
        expected = perform(end, {kKernel, Act::kLook});
        return perform(end, {ours_, Act::kIsIdle}).result == 1 &&
               (ours = perform(end, {ours_, Act::kLook})) == expected;
      });
      EXPECT_EQ(ours, expected) << "at end " << end << " after\n" << story_;
    }
  }

  // Some scenarios begin on TCP, and change to the lane as they go.
  void warm_up() {
    for (std::uint32_t rounds = random_() % 8; rounds != 0; --rounds) {
      both(static_cast<int>(rounds % 2), Act::kSend, 1);
      both(static_cast<int>(1 - rounds % 2), Act::kReceive, 1);
      std::this_thread::sleep_for(Duration{1});
    }
  }

  void step(int end) {
    if (!is_open_[end]) return;
    const std::uint32_t size = 1 + random_() % (random_() % 3 == 0 ? 20'000 : 40);
    const std::uint32_t dice = random_() % 100;
    const long unread = is_open_[1 - end] ? perform(1 - end, {kKernel, Act::kLook}).result : 0;
    if (dice < 35) {
      if (unread + size <= kMostUnread) both(end, Act::kSend, size);
    } else if (dice < 76) {
      both(end, dice < 70 ? Act::kReceive : Act::kPeek, dice < 50 ? kMostUnread : size);
    } else if (dice < 86) {
      both(end, Act::kShutdown, std::array{SHUT_WR, SHUT_WR, SHUT_RD, SHUT_RDWR}[dice % 4]);
    } else if (dice < 90) {
      both(end, Act::kTakeError);
    } else if (dice < 97) {
      both(end, dice < 94 ? Act::kClose : Act::kAbort);
    } else if (end == kPuppet) {
      kill_puppet();
    }
  }

  // TCP resets if the victim had bytes unread. Nobody is left to tell us of those.
  void kill_puppet() {
    both(kPuppet, Act::kReceive, kMostUnread);
    story_ += "kill\n";
    puppet_.reset();
    is_open_[kPuppet] = false;
    met_.insert(-SIGKILL);
    if (is_open_[0]) {
      EXPECT_TRUE(eventually([&] { return perform(0, {ours_, Act::kIsAlone}).result == 1; }));
    }
    settle();
  }

  const Stack ours_;
  std::mt19937 random_;
  std::optional<Puppet>& puppet_;
  End here_;
  std::array<bool, 2> is_open_{true, true};
  std::string story_;
  std::set<long> met_;
};

class LikeTheKernel : public testing::TestWithParam<Stack> {};
constexpr std::array kStackNames{"Kernel", "Rsockets", "Sdp", "Preloaded"};
INSTANTIATE_TEST_SUITE_P(All, LikeTheKernel, testing::Values(kRsockets, kSdp, kPreloaded),
                         [](const auto& test) { return kStackNames[test.param]; });

// --gtest_random_seed chooses other seeds.
TEST_P(LikeTheKernel, InBytesAndErrors) {
  constexpr std::uint32_t kSeeds = 100;
  const std::uint32_t first = kSeeds * GTEST_FLAG_GET(random_seed);
  std::optional<Puppet> puppet;
  std::set<long> met;
  for (std::uint32_t seed = first; seed < first + kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    met.merge(Scenario{GetParam(), seed, puppet}.run());
  }
  EXPECT_THAT(met, testing::IsSupersetOf<long>({EAGAIN, ECONNRESET, ENOTCONN, EPIPE, -SIGKILL}));
}

}  // namespace

void be_puppet() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  End end;
  for (Call call{}; read(kPuppetsLine, &call, sizeof call) == sizeof call;) {
    const Outcome outcome = end.perform(call);
    must(write(kPuppetsLine, &outcome, sizeof outcome));
  }
  _exit(0);
}

}  // namespace anyverbs::test
