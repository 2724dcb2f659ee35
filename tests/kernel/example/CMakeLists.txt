set(example ${PROJECT_SOURCE_DIR}/examples/kernel)
add_library(anyverbs_example_driver OBJECT
  ${example}/block_server.c ${example}/channel.c ${example}/parameters.c ${example}/ping.c)
set_target_properties(anyverbs_example_driver PROPERTIES UNITY_BUILD OFF)
target_include_directories(anyverbs_example_driver PUBLIC ${example})
target_link_libraries(anyverbs_example_driver PUBLIC anyverbs_kernel_open)

add_kernel_tests(example USES anyverbs_example_driver anyverbs_kernel_driver
  SOURCES card.cpp open_test.cpp ping_test.cpp server_test.cpp)
