foreach(example pingpong file_copy multicast_feed nvme_round_trip)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE rdmacm anyverbs::verbs anyverbs::posix)
endforeach()
