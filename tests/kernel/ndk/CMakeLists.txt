add_kernel_tests(ndk USES anyverbs_kernel_ndk
  SOURCES connection_test.cpp lifetime_test.cpp memory_test.cpp queue_test.cpp transfer_test.cpp)
