# Part of AnyVerbs' build, and also a project of its own that uses an installed AnyVerbs.
cmake_minimum_required(VERSION 3.21)
project(AnyVerbsExamples LANGUAGES C CXX)

if(NOT TARGET anyverbs::verbs)
  find_package(AnyVerbs REQUIRED)
endif()

set(CMAKE_CXX_STANDARD 20)
foreach(example pingpong file_copy multicast_feed nvme_round_trip rsockets_echo)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE anyverbs::rdmacm anyverbs::posix)
endforeach()
add_subdirectory(kernel)

if(PROJECT_IS_TOP_LEVEL AND NOT WIN32)
  enable_testing()
  add_test(NAME pingpong
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/pingpong_test.sh $<TARGET_FILE:pingpong>)
endif()
