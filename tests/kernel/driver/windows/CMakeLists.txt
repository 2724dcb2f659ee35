if(NOT TARGET anyverbs_sys)
  message(FATAL_ERROR "The tests need MinGW's driver headers; give their folder as ANYVERBS_DDK.")
endif()

# For tests/programs/test_windows_kernel.py.
add_executable(bad_relay bad_relay.cpp)
target_link_libraries(bad_relay PRIVATE anyverbs_base)

anyverbs_driver(unfit_driver SOURCES unfit_driver.c USES kernel32)

find_program(PYTEST NAMES pytest-3 pytest REQUIRED)
add_test(NAME kernel.images
  COMMAND ${PYTEST} -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/images_test.py)
set_tests_properties(kernel.images PROPERTIES ENVIRONMENT OUR_BUILD=${PROJECT_BINARY_DIR})
