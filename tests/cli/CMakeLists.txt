find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# The command again, with a device that makes mistakes.
add_executable(anyverbs_faulty faults.cpp $<TARGET_OBJECTS:anyverbs>)
foreach(property LINK_LIBRARIES LINK_OPTIONS)
  get_target_property(value anyverbs ${property})
  list(FILTER value EXCLUDE REGEX ::)  # Only headers, and not known in this folder.
  set_property(TARGET anyverbs_faulty PROPERTY ${property} ${value})
endforeach()

# All that `anyverbs check` needs.
add_custom_target(anyverbs-check)
add_dependencies(anyverbs-check anyverbs anyverbs-conformance anyverbs-rdmacm-tests)

if(WIN32)
  add_executable(show_arguments show_arguments_windows.c)
  target_link_libraries(show_arguments PRIVATE ibverbs)
  target_link_options(show_arguments PRIVATE -municode)
  # They share one start of Wine.
  add_test(NAME cli.windows
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${PYTEST} -p no:cacheprovider
      nd_test.py
      windows_test.py
      check_test.py
      faults_test.py
      perf_test.py
      relay_test.py
      stat_test.py
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli.windows PROPERTIES ENVIRONMENT "CLI=$<TARGET_FILE:anyverbs>")
  return()
endif()

add_executable(settings_test settings_test.cpp)
target_link_libraries(settings_test PRIVATE anyverbs_support GTest::gtest_main)
add_test(NAME cli.settings COMMAND settings_test)

# A sanitized library cannot be preloaded into the distribution's programs.
set(suites check devices faults perf relay stat)
if(NOT ANYVERBS_SANITIZE)
  list(APPEND suites chain run sysfs)
endif()
foreach(suite IN LISTS suites)
  add_test(NAME cli.${suite}
    COMMAND ${PYTEST} -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
  set_tests_properties(cli.${suite} PROPERTIES ENVIRONMENT "CLI=$<TARGET_FILE:anyverbs>")
endforeach()
