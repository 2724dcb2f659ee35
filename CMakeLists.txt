cmake_minimum_required(VERSION 3.25)
project(AnyVerbs VERSION 0.1.0 LANGUAGES C CXX)

option(ANYVERBS_TESTS "Build the tests and benchmarks" OFF)
option(ANYVERBS_WERROR "Treat compiler warnings as errors" OFF)
option(ANYVERBS_LTO "Optimise the libraries at link time, in a release build" ON)
set(ANYVERBS_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
set(ANYVERBS_DIRECT "" CACHE STRING "Build programs for one device alone: soft or netdirect")

include(cmake/direct.cmake)
include(cmake/layers.cmake)

add_subdirectory(include)
add_subdirectory(src)
add_subdirectory(examples)
include(cmake/package.cmake)

if(ANYVERBS_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
