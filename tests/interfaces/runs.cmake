# add_interface_tests(<name> SOURCES <file>... USES <target>...)
#
# Makes anyverbs-<name>-tests, and runs it on each link of the soft device and through netdirect.
function(add_interface_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;USES")
  set(program anyverbs-${name}-tests)
  add_executable(${program} ${tests_SOURCES})
  target_link_libraries(${program} PRIVATE ${tests_USES} GTest::gtest_main)
  add_dependencies(${program} anyverbs_nd anyverbs-test-card)
  # Most of the time goes on the headers of GoogleTest and Windows, so they are read once.
  set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${program} PRIVATE -O0)

  set(local "")
  set(udp ANYVERBS_LINK=udp)
  set(netdirect ANYVERBS_DEVICES=nd0 ANYVERBS_ND_PROVIDER=anyverbs-nd.dll)
  set(card ANYVERBS_DEVICES=nd0 ANYVERBS_ND_PROVIDER=anyverbs-test-card.dll)
  foreach(way local udp netdirect card)
    add_test(NAME ${name}.${way} COMMAND ${ON_ANYVERBS} $<TARGET_FILE:${program}> --gtest_brief=1)
    set_tests_properties(${name}.${way} PROPERTIES ENVIRONMENT "${${way}}")
  endforeach()
  set_tests_properties(${name}.udp ${name}.card PROPERTIES LABELS full)
endfunction()
