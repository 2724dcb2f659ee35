#include "skip_list.h"

#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string_view>

#include "fixture/handles.h"

namespace anyverbs::test {
namespace {

bool fits(std::string_view pattern, std::string_view name) {
  if (pattern.empty()) return name.empty();
  if (pattern[0] == '*') {
    return fits(pattern.substr(1), name) || (!name.empty() && fits(pattern, name.substr(1)));
  }
  return name.starts_with(pattern[0]) && fits(pattern.substr(1), name.substr(1));
}

bool matches(const std::string& pattern, const testing::TestInfo& test) {
  return fits(pattern, std::string{test.test_suite_name()} + "." + test.name());
}

bool matches_any_test(const std::string& pattern) {
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      if (matches(pattern, *suite.GetTestInfo(j))) return true;
    }
  }
  return false;
}

}  // namespace

SkipList::SkipList(const std::string& path) {
  const auto reject = [&](const std::string& why) { throw std::runtime_error{path + ": " + why}; };
  std::ifstream file{path};
  if (!file) reject("cannot be read");

  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);  // Notepad's mark of UTF-8.
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (line.find('\r') != std::string::npos) reject("lines must end with LF or CRLF");
    const std::size_t indent = line.find_first_not_of(" \t");
    if (indent == std::string::npos || line[0] == '#') continue;
    if (indent == 0) {
      if (!matches_any_test(line)) reject(line + " matches no test");
      if (entries_.empty() || !entries_.back().reason.empty()) entries_.emplace_back();
      entries_.back().patterns.push_back(line);
    } else {
      if (entries_.empty()) reject("a reason comes before any test name");
      std::string& reason = entries_.back().reason;
      reason += (reason.empty() ? "" : " ") + line.substr(indent);
    }
  }
  if (!entries_.empty() && entries_.back().reason.empty()) {
    reject(entries_.back().patterns.front() + " has no reason");
  }
}

void SkipList::OnTestStart(const testing::TestInfo& test) {
  constexpr std::string_view kRefused = "Refused: ";
  if (testing::Test::IsSkipped() || expected_refusal()) return;  // By an earlier list.
  for (const Entry& entry : entries_) {
    for (const std::string& pattern : entry.patterns) {
      if (!matches(pattern, test)) continue;
      if (!entry.reason.starts_with(kRefused)) GTEST_SKIP() << entry.reason;
      expected_refusal().emplace().reason = entry.reason.substr(kRefused.size());
      return;
    }
  }
}

void SkipList::OnTestEnd(const testing::TestInfo& /*test*/) {
  std::optional<Refusal>& expected = expected_refusal();
  if (expected && !expected->has_come) {
    ADD_FAILURE() << "nothing was refused with EOPNOTSUPP, though the list says: "
                  << expected->reason;
  }
  expected.reset();
}

int run_chosen_tests() {
  const int status = RUN_ALL_TESTS();
  if (testing::UnitTest::GetInstance()->test_to_run_count() != 0) return status;
  std::cerr << "no test matches the filter " << GTEST_FLAG_GET(filter) << "\n";
  return 2;
}

}  // namespace anyverbs::test
