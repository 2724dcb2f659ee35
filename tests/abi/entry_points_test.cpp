// Each call reports failure in its own manual page's way, and writes no more than it was given.
#include <anyverbs/counters.h>
#include <pthread.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <new>
#include <vector>

#include "loopback.h"

// A sanitizer brings its own operator new, and objects to a mixture.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static thread_local bool out_of_memory = false;

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* const memory = out_of_memory ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

TEST(DeviceList, RunningOutOfMemoryIsAnErrorNotAnException) {
  int count = 5;
  out_of_memory = true;
  ibv_device** const list = ibv_get_device_list(&count);
  out_of_memory = false;
  EXPECT_EQ(list, nullptr);
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(count, 0);
}
#endif

namespace {

using EntryPoints = Loopback;

#define EXPECT_FAILURE(call, returned, error) \
  errno = 0;                                  \
  EXPECT_EQ(call, returned);                  \
  EXPECT_EQ(errno, error) << #call

TEST_F(EntryPoints, ABadPortFailsInEachCallsOwnWay) {
  ibv_port_attr port{};
  ibv_gid_entry entry{};
  __be16 pkey = 0;
  EXPECT_FAILURE(ibv_query_port(context, 2, &port), EINVAL, EINVAL);
  EXPECT_FAILURE(ibv_query_gid_ex(context, 2, 0, &entry, 0), EINVAL, EINVAL);
  EXPECT_FAILURE(ibv_query_gid(context, 2, 0, &entry.gid), -1, EINVAL);
  EXPECT_FAILURE(ibv_query_pkey(context, 2, 0, &pkey), -1, EINVAL);
  EXPECT_FAILURE(ibv_get_pkey_index(context, 2, 0xFFFF), -1, EINVAL);
}

TEST_F(EntryPoints, NullIsRefused) {
  EXPECT_FAILURE(ibv_open_device(nullptr), nullptr, EINVAL);
  EXPECT_FAILURE(ibv_close_device(nullptr), -1, EINVAL);
  EXPECT_FAILURE(ibv_destroy_qp(nullptr), EINVAL, EINVAL);
  EXPECT_FAILURE(ibv_create_qp(pd, nullptr), nullptr, EINVAL);
  EXPECT_FAILURE(ibv_query_device(context, nullptr), EINVAL, EINVAL);
}

TEST_F(EntryPoints, WhatOnlyCardsDoIsUnsupported) {
  EXPECT_FAILURE(ibv_import_pd(context, 1), nullptr, EOPNOTSUPP);
  EXPECT_FAILURE(ibv_reg_dmabuf_mr(pd, 0, 1, 0, -1, 0), nullptr, EOPNOTSUPP);
  EXPECT_FAILURE(ibv_import_device(context->cmd_fd), nullptr, EOPNOTSUPP);
  ibv_comp_cntr_caps caps{};
  EXPECT_FAILURE(ibv_query_comp_cntr_caps(context, &caps), EOPNOTSUPP, EOPNOTSUPP);
}

TEST_F(EntryPoints, TheGidTableListsExactlyTheEntriesInUse) {
  ibv_port_attr port{};
  ASSERT_EQ(ibv_query_port(context, 1, &port), 0);
  std::vector<ibv_gid_entry> table(port.gid_tbl_len);
  const ssize_t count = ibv_query_gid_table(context, table.data(), table.size(), 0);
  ASSERT_GE(count, 4);

  ssize_t in_use = 0;
  for (int index = 0; index < port.gid_tbl_len; ++index) {
    ibv_gid gid{.raw = {1}};
    ibv_gid_entry entry{};
    ASSERT_EQ(ibv_query_gid(context, 1, index, &gid), 0);
    const int error = ibv_query_gid_ex(context, 1, index, &entry, 0);
    EXPECT_EQ(std::memcmp(&gid, &entry.gid, sizeof gid), 0) << "an empty entry reads as zeroes";
    if (error == ENODATA) continue;
    EXPECT_EQ(std::memcmp(&table[in_use++], &entry, sizeof entry), 0);
  }
  EXPECT_EQ(in_use, count);
  EXPECT_EQ(ibv_query_gid_table(context, table.data(), count, 0), count);
  EXPECT_EQ(ibv_query_gid_table(context, table.data(), count - 1, 0), -EINVAL);
  EXPECT_EQ(ibv_query_gid_table(context, table.data(), count, 1), -EINVAL);
}

TEST_F(EntryPoints, PartitionKeysAreFoundByValue) {
  EXPECT_EQ(ibv_get_pkey_index(context, 1, 0xFFFF), 0);
  EXPECT_EQ(ibv_get_pkey_index(context, 1, 0x1234), -1);
}

TEST_F(EntryPoints, AnOlderCallersStructIsNotOverrun) {
  ibv_port_attr port{.port_cap_flags2 = 0xABCD};
  ASSERT_EQ((ibv_query_port)(context, 1, reinterpret_cast<_compat_ibv_port_attr*>(&port)), 0);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
  EXPECT_EQ(port.port_cap_flags2, 0xABCD);

  ibv_device_attr_ex device{.phys_port_cnt_ex = 99};
  const std::size_t older_size = offsetof(ibv_device_attr_ex, phys_port_cnt_ex);
  ASSERT_EQ(verbs_get_ctx(context)->query_device_ex(context, nullptr, &device, older_size), 0);
  EXPECT_EQ(device.phys_port_cnt_ex, 99U);
  ASSERT_EQ(ibv_query_device_ex(context, nullptr, &device), 0);
  EXPECT_EQ(device.phys_port_cnt_ex, 1U);
}

TEST_F(EntryPoints, ANewerCallersExtraFieldsAreZeroed) {
  struct {
    anyverbs_device_counters known;
    std::uint64_t extra = 99;
  } counters;
  ASSERT_EQ(anyverbs_query_device_counters(context, &counters.known, sizeof counters), 0);
  EXPECT_EQ(counters.extra, 0U);
}

TEST_F(EntryPoints, OptionalAccessFlagsAreIgnored) {
  std::array<char, 64> buffer{};
  ibv_mr* const mr = ibv_reg_mr(pd, buffer.data(), buffer.size(),
                                IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_OPTIONAL_RANGE);
  ASSERT_NE(mr, nullptr);
  EXPECT_EQ(
      ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_OPTIONAL_RANGE),
      0);
  EXPECT_EQ(ibv_dereg_mr(mr), 0);
}

// Cancellation stays pending until the thread waits, so there is no race to lose.
bool is_cancelled(std::function<void()> wait) {
  const auto body = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  pthread_create(&thread, nullptr, body, &wait);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  return result == PTHREAD_CANCELED;
}

TEST_F(EntryPoints, AThreadWaitingForAnAsyncEventCanBeCancelled) {
  ibv_async_event event{};
  EXPECT_TRUE(is_cancelled([&] { ibv_get_async_event(context, &event); }));
}

TEST_F(EntryPoints, AThreadWaitingForACompletionCanBeCancelled) {
  ibv_comp_channel* const channel = ibv_create_comp_channel(context);
  ASSERT_NE(channel, nullptr);
  ibv_cq* cq = nullptr;
  void* user = nullptr;
  EXPECT_TRUE(is_cancelled([&] { ibv_get_cq_event(channel, &cq, &user); }));
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
}

TEST(Log, IsNotACancellationPoint) {
  EXPECT_FALSE(is_cancelled([] {
    pthread_cancel(pthread_self());
    ibv_destroy_qp(nullptr);
  }));
}

}  // namespace
