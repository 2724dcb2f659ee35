#include "fixture.h"

// NOLINTNEXTLINE(bugprone-exception-escape): a puppet that throws should abort.
int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
#ifndef _WIN32
  if (argc == 2 && std::string_view{argv[1]} == anyverbs::test::kPuppetFlag)
    anyverbs::test::be_puppet();
#endif
  return RUN_ALL_TESTS();
}
