add_library(winverbs_link STATIC link.cpp)
target_link_libraries(winverbs_link PUBLIC winverbs)

add_interface_tests(winverbs
  SOURCES connections_test.cpp datagrams_test.cpp from_c.c notifications_test.cpp objects_test.cpp
          requests_test.cpp
  USES winverbs)

add_test(NAME winverbs.two_devices
  COMMAND ${ON_ANYVERBS} $<TARGET_FILE:anyverbs-winverbs-tests> --gtest_filter=*OfTheLastDevice)
set_tests_properties(winverbs.two_devices PROPERTIES ENVIRONMENT ANYVERBS_ND_PROVIDER=anyverbs-nd.dll)
