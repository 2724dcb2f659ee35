// The counts that docs/soft-device.md states can be reached, and one more is refused.
#include <cerrno>
#include <vector>

#include "common.h"

namespace anyverbs::test {
namespace {

template <class Object>
void expect_limit(int stated, const std::function<Object*()>& create, int (*destroy)(Object*)) {
  std::vector<Object*> made;
  for (Object* object = nullptr; std::ssize(made) <= stated && (object = create()) != nullptr;) {
    made.push_back(object);
  }
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(std::ssize(made), stated);
  ASSERT_EQ(destroy(made.back()), 0);
  made.back() = create();
  ASSERT_NE(made.back(), nullptr) << "a place that has been freed cannot be used";
  for (Object* const object : made) destroy(object);
}

TEST(Limits, QueuePairs) {
  const Device device;
  const Owned<ibv_cq> cq{ibv_create_cq(device.context(), 1, nullptr, nullptr, 0)};
  ibv_qp_init_attr wanted{
      .send_cq = cq.get(), .recv_cq = cq.get(), .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  EXPECT_EQ(device.limits().max_qp, 57'344);
  expect_limit<ibv_qp>(
      device.limits().max_qp, [&] { return ibv_create_qp(device.pd(), &wanted); }, ibv_destroy_qp);
}

// Windows take the places that regions do, and are quicker to make.
TEST(Limits, RegionsAndWindows) {
  const Device device;
  const Pages page{64};
  EXPECT_EQ(device.limits().max_mr, 1'048'576);
  std::vector<ibv_mw*> windows(device.limits().max_mr - 100);
  for (ibv_mw*& window : windows) window = ibv_alloc_mw(device.pd(), IBV_MW_TYPE_1);
  ASSERT_NE(windows.back(), nullptr);
  expect_limit<ibv_mr>(
      100, [&] { return ibv_reg_mr(device.pd(), page.bytes().data(), 64, 0); }, ibv_dereg_mr);
  for (ibv_mw* const window : windows) ibv_dealloc_mw(window);
}

}  // namespace
}  // namespace anyverbs::test
