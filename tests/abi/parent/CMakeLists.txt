# A project of a user's, which builds AnyVerbs from the git repository at ANYVERBS_URL.
cmake_minimum_required(VERSION 3.25)
project(Parent LANGUAGES C CXX)
enable_testing()

# Habits of other projects, which must not break ours.
set(BUILD_SHARED_LIBS ON)
set(CMAKE_DEBUG_POSTFIX d)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY_DEBUG ${PROJECT_BINARY_DIR}/out)
add_compile_options(-Werror=conversion)

include(FetchContent)
FetchContent_Declare(AnyVerbs GIT_REPOSITORY ${ANYVERBS_URL} GIT_TAG main)
FetchContent_MakeAvailable(AnyVerbs)

foreach(target verbs rdmacm posix direct_soft)
  if(NOT TARGET anyverbs::${target})
    message(FATAL_ERROR "There is no anyverbs::${target}.")
  endif()
endforeach()

add_executable(pingpong ${anyverbs_SOURCE_DIR}/examples/pingpong.cpp)
target_compile_features(pingpong PRIVATE cxx_std_20)
target_compile_options(pingpong PRIVATE -Wno-conversion)
target_link_libraries(pingpong PRIVATE anyverbs::rdmacm anyverbs::posix)
