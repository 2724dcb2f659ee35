#include <complib/comp_lib.h>

#include "fixture.h"

namespace ibal_tests {
namespace {

struct Numbered {
  int number;
  cl_list_item_t item;
};

int number_of(const cl_list_item_t* item) { return PARENT_STRUCT(item, Numbered, item)->number; }

std::vector<int> numbers_in(const cl_qlist_t& list) {
  std::vector<int> numbers;
  cl_qlist_apply_func(
      &list,
      [](cl_list_item_t* item, void* all) {
        context_as<std::vector<int>>(all).push_back(number_of(item));
      },
      &numbers);
  EXPECT_EQ(numbers.size(), cl_qlist_count(&list));
  return numbers;
}

TEST(Complib, ListsKeepTheirOrder) {
  std::array<Numbered, 5> items{{{1}, {2}, {3}, {4}, {5}}};
  cl_qlist_t list;
  cl_qlist_t odd;
  cl_qlist_init(&list);
  cl_qlist_init(&odd);
  EXPECT_EQ(cl_qlist_remove_head(&list), cl_qlist_end(&list));
  cl_qlist_insert_tail(&list, &items[4].item);
  cl_qlist_insert_array_head(&list, &items[1].item, 3, sizeof(Numbered));
  cl_qlist_insert_head(&list, &items[0].item);
  EXPECT_EQ(numbers_in(list), (std::vector{1, 2, 3, 4, 5}));
  const auto is_odd = [](const cl_list_item_t* item, void* /*context*/) {
    return number_of(item) % 2 != 0 ? CL_SUCCESS : CL_NOT_FOUND;
  };
  EXPECT_EQ(cl_qlist_find_from_tail(&list, is_odd, nullptr), &items[4].item);
  cl_qlist_move_items(&list, &odd, is_odd, nullptr);
  EXPECT_FALSE(cl_is_item_in_qlist(&list, &items[0].item));
  cl_qlist_insert_list_head(&list, &odd);
  EXPECT_TRUE(cl_is_qlist_empty(&odd));
  EXPECT_EQ(number_of(cl_qlist_remove_tail(&list)), 4);
  EXPECT_EQ(numbers_in(list), (std::vector{1, 3, 5, 2}));
}

TEST(Complib, LocksExcludeThreads) {
  struct Shared {
    cl_spinlock_t lock;
    cl_mutex_t mutex;
    int under_lock;
    int under_mutex;
    atomic32_t atomic;
  } shared{};
  ASSERT_EQ(cl_spinlock_init(&shared.lock), CL_SUCCESS);
  ASSERT_EQ(cl_mutex_init(&shared.mutex), CL_SUCCESS);
  constexpr int kRounds = 50;
  const auto count = [](void* context) {
    auto& self = context_as<Shared>(context);
    const auto add_slowly = [](int& total) {
      const int before = total;
      cl_thread_suspend(0);
      total = before + 1;
    };
    for (int round = 0; round < kRounds; ++round) {
      cl_spinlock_acquire(&self.lock);
      add_slowly(self.under_lock);
      cl_spinlock_release(&self.lock);
      cl_mutex_acquire(&self.mutex);
      add_slowly(self.under_mutex);
      cl_mutex_release(&self.mutex);
      cl_atomic_inc(&self.atomic);
    }
  };
  std::array<cl_thread_t, 2> threads{};
  for (cl_thread_t& thread : threads)
    ASSERT_EQ(cl_thread_init(&thread, count, &shared, "counter"), CL_SUCCESS);
  for (cl_thread_t& thread : threads) cl_thread_destroy(&thread);
  EXPECT_EQ(shared.under_lock, 2 * kRounds);
  EXPECT_EQ(shared.under_mutex, 2 * kRounds);
  EXPECT_EQ(cl_atomic_comp_xchg(&shared.atomic, 2 * kRounds, 7), 2 * kRounds);
  EXPECT_EQ(cl_atomic_sub(&shared.atomic, 3), 4);
  cl_spinlock_destroy(&shared.lock);
  cl_mutex_destroy(&shared.mutex);
}

TEST(Complib, ATimerKeepsTheEarlierTime) {
  cl_event_t fired;
  ASSERT_EQ(cl_event_init(&fired, FALSE), CL_SUCCESS);
  cl_timer_t timer;
  ASSERT_EQ(
      cl_timer_init(
          &timer, [](void* event) { cl_event_signal(static_cast<cl_event_t*>(event)); }, &fired),
      CL_SUCCESS);
  constexpr std::uint32_t kHourMs = 3'600'000;
  const std::uint64_t start = cl_get_time_stamp();
  cl_timer_start(&timer, kHourMs);
  EXPECT_EQ(cl_event_wait_on(&fired, 0, FALSE), CL_TIMEOUT);
  cl_timer_trim(&timer, 10);
  cl_timer_trim(&timer, kHourMs);
  EXPECT_EQ(cl_event_wait_on(&fired, 60'000'000, FALSE), CL_SUCCESS);
  EXPECT_GE(cl_get_time_stamp() - start, 10'000U);
  cl_timer_destroy(&timer);
  cl_event_destroy(&fired);
}

TEST(Complib, StoppingATimerOutwaitsACallbackThatRestartsIt) {
  struct Ticker {
    cl_timer_t timer;
    Inbox<bool> entered;
    atomic32_t finished;
  } ticker{};
  const auto tick = [](void* context) {
    auto& self = context_as<Ticker>(context);
    self.entered.put(true);
    cl_thread_suspend(50);
    cl_timer_start(&self.timer, 1);
    cl_atomic_inc(&self.finished);
  };
  ASSERT_EQ(cl_timer_init(&ticker.timer, tick, &ticker), CL_SUCCESS);
  cl_timer_start(&ticker.timer, 1);
  ticker.entered.take();
  cl_timer_stop(&ticker.timer);
  EXPECT_NE(cl_atomic_add(&ticker.finished, 0), 0);
  EXPECT_EQ(ticker.timer.timeout_time, 0U);
  cl_timer_destroy(&ticker.timer);
}

TEST(Complib, BytesAndNames) {
  EXPECT_EQ(CL_HTON64(0x0102030405060708), 0x0807060504030201U);
  std::string text = "abc";
  cl_ntoh(text.data(), text.data(), 3);
  EXPECT_EQ(text, "cba");
  EXPECT_EQ(ROUNDUP(9, 4), 12);
  EXPECT_STREQ(CL_STATUS_MSG(CL_TIMEOUT), "CL_TIMEOUT");
  void* const memory = cl_zalloc(16);
  EXPECT_EQ(cl_memcmp(memory, Data(16).data(), 16), 0);
  cl_free(memory);
}

}  // namespace
}  // namespace ibal_tests
