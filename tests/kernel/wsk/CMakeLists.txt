add_kernel_tests(wsk USES anyverbs_kernel_wsk
  SOURCES open_test.cpp providers_test.cpp receive_test.cpp send_test.cpp)
