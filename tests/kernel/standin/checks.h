// The fixture for code that runs on the stand-in kernel.
#pragma once

#include <gtest/gtest.h>

#include <cstdio>

#include "standin/control.h"

namespace standin {

// Fails on any broken rule or leak. It checks as it is destroyed, which is after TearDown() and
// after the members of a fixture that derives from it.
class KernelTest : public testing::Test {
 protected:
  KernelTest() { take_debug_output(); }
  ~KernelTest() override {
    fail_allocation(0);
    EXPECT_EQ(KeGetCurrentIrql(), PASSIVE_LEVEL);
    for (const std::string& violation : take_violations()) ADD_FAILURE() << violation;
    if (live_count() > live_before_) {
      for (const std::string& thing : live_list()) ADD_FAILURE() << "leaked: " << thing;
    }
    if (HasFailure()) std::fputs(take_debug_output().c_str(), stderr);
  }

 private:
  // So that one test's leak does not fail those after it.
  std::size_t live_before_ = live_count();
};

// Runs `scenario` with its first allocation failed, then its second, and so on until it runs whole.
// It must leave nothing behind. Returns how many allocations it makes.
template <class Scenario>
std::size_t fail_each_allocation(const Scenario& scenario) {
  const std::size_t live_before = live_count();
  for (std::size_t nth = 1;; ++nth) {
    SCOPED_TRACE(testing::Message() << "with allocation " << nth << " failed");
    fail_allocation(nth);
    scenario();
    const bool reached = allocation_failed();
    fail_allocation(0);
    EXPECT_EQ(live_count(), live_before) << testing::PrintToString(live_list());
    if (!reached || testing::Test::HasFailure()) return nth - 1;
  }
}

}  // namespace standin
