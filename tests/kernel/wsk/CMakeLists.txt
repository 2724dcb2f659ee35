add_kernel_tests(wsk SOURCES open_test.cpp receive_test.cpp send_test.cpp USES anyverbs_kernel_wsk)
