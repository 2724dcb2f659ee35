// Skips the tests that a device is known to fail, and says why.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace anyverbs::test {

// In the file, an entry is one or more lines of test names, where * stands for any text,
// followed by its reason on indented lines. Lines that start with # are comments.
//
// Tests whose reason starts with "Refused:" do run, and must meet EOPNOTSUPP in their set-up. Only
// then are they skipped. The first entry that names a test decides.
class SkipList : public testing::EmptyTestEventListener {
 public:
  // Throws if the file is unreadable, an entry has no reason, or a name matches no test.
  // Parameterised tests have no names until InitGoogleTest has run.
  explicit SkipList(const std::string& path);

  void OnTestStart(const testing::TestInfo& test) override;
  void OnTestEnd(const testing::TestInfo& test) override;

 private:
  struct Entry {
    std::vector<std::string> patterns;
    std::string reason;
  };

  std::vector<Entry> entries_;
};

// As RUN_ALL_TESTS, but a filter that leaves nothing to run is a failure.
int run_chosen_tests();

}  // namespace anyverbs::test
