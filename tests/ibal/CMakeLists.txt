add_library(ibal_link STATIC link.cpp)
target_link_libraries(ibal_link PUBLIC ibal)

add_interface_tests(ibal USES ibal complib
  SOURCES complib_test.cpp connections_test.cpp datagrams_test.cpp fixture.cpp header.c
          objects_test.cpp subnet_test.cpp transfers_test.cpp)
add_test(NAME ibal.both
  COMMAND ${ON_ANYVERBS} $<TARGET_FILE:anyverbs-ibal-tests> --gtest_filter=*EveryAdapter)
set_tests_properties(ibal.both PROPERTIES ENVIRONMENT ANYVERBS_ND_PROVIDER=anyverbs-nd.dll)
