add_executable(block_client block_client.cpp)
target_link_libraries(block_client PRIVATE anyverbs::rdmacm anyverbs::posix)

# Only AnyVerbs' own build for Windows links drivers.
if(COMMAND anyverbs_driver)
  anyverbs_driver(block_server SOURCES block_server.c channel.c parameters.c ping.c
                  USES anyverbs_kernel_open)
endif()
