// What AnyVerbs leaves in a Linux process: wake-ups, descriptors, mappings and signal handlers.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "common.h"

namespace anyverbs::test {
namespace {

using namespace std::chrono_literals;

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator{folder}, {});
}

// By name, since a sanitizer or an emulator has a thread of its own.
int background_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
    std::string name;
    std::ifstream{task.path() / "comm"} >> name;
    count += name == "anyverbs";
  }
  return count;
}

TEST(AnyLink, AnIdleProcessIsNeverWoken) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer's own thread wakes ten times a second";
#endif
  const Pair pair;
  pair.responder.qp.receive({0, {pair.responder.buffer.segment(0, 8)}});
  ASSERT_THAT(pair.requester.run(send_of(pair.requester, 8)), Succeeded(0));

  // All that the process does, less this thread's part.
  const auto background_work = [] {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_THREAD, &own);
    getrusage(RUSAGE_SELF, &all);
    return std::pair{all.ru_nvcsw - own.ru_nvcsw, std::clock()};
  };
  EXPECT_TRUE(eventually([&] {
    const auto [wakeups, ticks] = background_work();
    std::this_thread::sleep_for(300ms);
    const auto [later_wakeups, later_ticks] = background_work();
    return later_wakeups == wakeups && later_ticks - ticks < CLOCKS_PER_SEC / 100;
  }));
}

TEST(AnyLink, ClosingTheLastDeviceLeavesNoThreadOrDescriptor) {
  const std::ptrdiff_t descriptors = entries_in("/proc/self/fd");
  {
    const Pair pair;
    const Request write = write_of(pair.requester, 8, pair.responder.buffer.remote());
    ASSERT_THAT(pair.requester.run(write), Succeeded(0));
    EXPECT_GT(entries_in("/proc/self/fd"), descriptors);
    EXPECT_TRUE(eventually([] { return background_threads() == 1; }));
  }
  EXPECT_EQ(entries_in("/proc/self/fd"), descriptors);
  EXPECT_TRUE(eventually([] { return background_threads() == 0; }));
}

TEST(Shortcuts, APeerLetsGoOfMemoryThatIsDeregistered) {
  const auto shared_mappings = [] {
    std::ifstream map{"/proc/self/maps"};
    int count = 0;
    for (std::string line; std::getline(map, line);) count += line.find("memfd:") != line.npos;
    return count;
  };
  const Pair pair;
  const Mappable memory{4 * kKiB};
  Region region{pair.responder.device.pd(), memory.bytes()};
  ASSERT_TRUE(comes_to_use(&anyverbs_qp_counters::mapped_operations, pair.requester,
                           read_of(pair.requester, 8, region.remote())));
  const int before = shared_mappings();
  region.deregister();
  EXPECT_TRUE(eventually([&] { return shared_mappings() == before - 1; }));
}

// Run alone, so that each child is the first in its line to register memory.
void fault_after_registering() {
  const Endpoint endpoint;
  const Pages pages{page_bytes()};
  mprotect(pages.bytes().data(), page_bytes(), PROT_NONE);
  *static_cast<volatile std::uint8_t*>(pages.bytes().data()) = 1;
}

TEST(OwnFault, StillKillsTheProgram) {
  Child child{[](const Line&) {
    std::signal(SIGSEGV, SIG_DFL);
    fault_after_registering();
  }};
  const int status = child.wait_for_status();
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV) << status;
}

TEST(OwnFault, ReachesTheProgramsHandler) {
  Child child{[](const Line&) {
    std::signal(SIGSEGV, [](int) { _exit(42); });
    fault_after_registering();
  }};
  const int status = child.wait_for_status();
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 42) << status;
}

}  // namespace
}  // namespace anyverbs::test
