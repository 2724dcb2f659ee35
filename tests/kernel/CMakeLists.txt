# Kernel code, run in user mode on a stand-in for the Windows kernel.
add_subdirectory(standin)
add_custom_target(kernel_tests)

# add_kernel_tests(<name> SOURCES <file>... [USES <target>...])
#
# Makes the program anyverbs-kernel-<name>-tests, and the test kernel.<name>.
function(add_kernel_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;USES")
  set(program anyverbs-kernel-${name}-tests)
  add_executable(${program} ${tests_SOURCES})
  target_link_libraries(${program} PRIVATE ${tests_USES} anyverbs_standin GTest::gtest_main)
  # No optimisation, and one file: the tests run in a moment, and GoogleTest is slow to compile.
  target_compile_options(${program} PRIVATE -O0)
  set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_dependencies(kernel_tests ${program})
  add_test(NAME kernel.${name} COMMAND ${program} --gtest_brief=1)
endfunction()

add_kernel_tests(standin SOURCES standin_test.cpp)
foreach(folder ndk wsk driver example)
  file(GLOB listed CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
  if(listed)
    add_subdirectory(${folder})
  endif()
endforeach()
