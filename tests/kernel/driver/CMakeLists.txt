add_kernel_tests(driver USES anyverbs_kernel_driver
  SOURCES loading_test.cpp relay_test.cpp transport_test.cpp)
