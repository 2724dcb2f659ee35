cmake_minimum_required(VERSION 3.25)
set(outer_version "${CMAKE_PROJECT_VERSION}")
project(AnyVerbs VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "RDMA verbs and rdmacm with no card, driver or root")

option(ANYVERBS_COMMAND "Build the anyverbs command, which needs CLI11, fmt and nlohmann-json"
       ${PROJECT_IS_TOP_LEVEL})
option(ANYVERBS_INSTALL "Have install rules" ${PROJECT_IS_TOP_LEVEL})
option(ANYVERBS_TESTS "Build the tests and benchmarks" OFF)
option(ANYVERBS_WERROR "Treat compiler warnings as errors" OFF)
option(ANYVERBS_LTO "Optimise the libraries at link time, in a release build" ON)
set(ANYVERBS_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
set(ANYVERBS_DIRECT "" CACHE STRING "Build programs for one device alone: soft or netdirect")

get_property(has_many_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(MSVC OR has_many_configurations)
  message(FATAL_ERROR "AnyVerbs is built by GCC or Clang, with a generator that has one "
                      "configuration. Other projects can use find_package: see docs/install.md.")
elseif(ANYVERBS_TESTS AND NOT ANYVERBS_COMMAND)
  message(FATAL_ERROR "ANYVERBS_TESTS needs ANYVERBS_COMMAND.")
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/subproject.cmake)
endif()
include(cmake/direct.cmake)
include(cmake/layers.cmake)

add_subdirectory(include)
add_subdirectory(src)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
endif()

if(ANYVERBS_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()

if(ANYVERBS_INSTALL)
  include(cmake/install.cmake)
  # No user's program could load libraries that have sanitizers.
  if(PROJECT_IS_TOP_LEVEL AND NOT ANYVERBS_SANITIZE)
    include(cmake/package.cmake)
  endif()
endif()
