# Debian's RapidCheck is for the build machine's CPU.
if(CMAKE_CROSSCOMPILING)
  add_executable(crc_tests crc32_test.cpp)
  target_include_directories(crc_tests PRIVATE ../sim)
  target_link_libraries(crc_tests PRIVATE anyverbs_wire GTest::gtest_main)
  add_test(NAME unit.crc COMMAND crc_tests)
  return()
endif()

add_executable(unit_tests
  crc32_test.cpp icrc_test.cpp list_test.cpp packet_test.cpp psn_test.cpp regions_test.cpp
  table_test.cpp timers_test.cpp window_test.cpp)
target_link_libraries(unit_tests PRIVATE anyverbs_sim GTest::gtest_main rapidcheck)
# No optimisation, and one file: the tests run in a moment, and RapidCheck is slow to compile.
target_compile_options(unit_tests PRIVATE -O0)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_test(NAME unit.wire_and_engine COMMAND unit_tests --gtest_brief=1)

# Both layers linked into one object with no library, so that what they need is left undefined.
# A sanitizer would add its own run time to that.
if(NOT ANYVERBS_SANITIZE)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/freestanding.o)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(machine_code -flinker-output=nolto-rel)
  endif()
  add_custom_command(OUTPUT ${object} DEPENDS anyverbs_cm anyverbs_engine anyverbs_wire VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -flto ${machine_code} -o ${object}
            -Wl,--whole-archive $<TARGET_FILE:anyverbs_cm> $<TARGET_FILE:anyverbs_engine>
            $<TARGET_FILE:anyverbs_wire>)
  add_custom_target(freestanding_object ALL DEPENDS ${object})
  add_test(NAME unit.freestanding
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJECT=${object}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/freestanding.cmake)
endif()
