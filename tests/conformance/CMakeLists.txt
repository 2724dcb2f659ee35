add_subdirectory(fixture)

function(build_quickly target)
  # GoogleTest's headers and templates cost more than the tests, so each batch reads them once.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  # Optimising the expectations would take far longer than running them.
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# These post and poll through the fixture alone, so direct builds can share them.
add_library(anyverbs_conformance_cases OBJECT
  main.cpp
  skip_list.cpp
  suite.cpp
  atomics_test.cpp
  datagrams_test.cpp
  drain_test.cpp
  lengths_test.cpp
  multicast_test.cpp
  objects_test.cpp
  posting_test.cpp
  protection_test.cpp
  queries_test.cpp
  registration_test.cpp
  remapping_test.cpp
  retries_test.cpp
  segments_test.cpp
  sizes_test.cpp
  srq_test.cpp
  states_test.cpp
  threads_test.cpp
  visibility_test.cpp
  windows_test.cpp
  xrc_test.cpp
)
target_link_libraries(anyverbs_conformance_cases PRIVATE anyverbs_test_verbs)
build_quickly(anyverbs_conformance_cases)

function(add_conformance_program name fixture)
  set(sources completions_test.cpp events_test.cpp extended_test.cpp ordering_test.cpp)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/)
  add_executable(${name} ${sources} $<TARGET_OBJECTS:anyverbs_conformance_cases>)
  target_link_libraries(${name} PRIVATE ${fixture})
  build_quickly(${name})
  # With no run path, the program gets the system's libibverbs unless `anyverbs run` starts it.
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

# Makes anyverbs-conformance-direct-<device>.
function(add_direct_conformance_program device)
  add_test_verbs(anyverbs_test_verbs_${device} anyverbs::direct_${device})
  add_conformance_program(anyverbs-conformance-direct-${device} anyverbs_test_verbs_${device})
endfunction()

add_conformance_program(anyverbs-conformance anyverbs_test_verbs)

# add_conformance_run(<name> <gid index> [LARGE] [DIRECT] [SETTINGS <variable=value>...])
function(add_conformance_run name gid_index)
  cmake_parse_arguments(PARSE_ARGV 2 run "LARGE;DIRECT" "" SETTINGS)
  set(arguments --device av_lo --gid-index ${gid_index} --gtest_brief=1)
  if(WIN32)
    list(APPEND arguments --skip-listed ${CMAKE_CURRENT_SOURCE_DIR}/windows-quirks.txt)
  elseif(CMAKE_CROSSCOMPILING_EMULATOR)
    list(APPEND arguments --skip-listed ${CMAKE_CURRENT_SOURCE_DIR}/qemu-user-quirks.txt)
  endif()
  if(WIN32 AND CMAKE_CROSSCOMPILING_EMULATOR AND NOT run_SETTINGS)
    list(APPEND arguments --skip-listed ${CMAKE_CURRENT_SOURCE_DIR}/wine-kernel-copy-quirks.txt)
  endif()
  set(label conformance)
  if(run_LARGE)
    list(APPEND arguments --large --gtest_filter=*.OneGiB/*)
    string(APPEND name .large)
    set(label full)
  endif()
  set(program anyverbs-conformance)
  if(run_DIRECT)
    string(APPEND program -direct-soft)
    string(APPEND name .direct)
  endif()
  add_test(NAME conformance.${name} COMMAND ${ON_ANYVERBS} $<TARGET_FILE:${program}> ${arguments})
  set_tests_properties(conformance.${name} PROPERTIES
                       LABELS ${label} ENVIRONMENT "${run_SETTINGS}")
endfunction()

foreach(size "" LARGE)
  add_conformance_run(local 0 ${size})
  add_conformance_run(local-ring 0 ${size} SETTINGS ANYVERBS_KERNEL_COPY=off)
  if(NOT WIN32)  # Windows cannot move a program's pages.
    add_conformance_run(local-zero-copy 0 ${size} SETTINGS ANYVERBS_ZERO_COPY=on)
  endif()
  add_conformance_run(udp-ipv4 1 ${size} SETTINGS ANYVERBS_LINK=udp)
  add_conformance_run(udp-ipv6 4 ${size} SETTINGS ANYVERBS_LINK=udp)
endforeach()

# libibverbs has the same inlined code, and the sanitizers see it there.
if(NOT ANYVERBS_SANITIZE AND (WIN32 OR NOT CMAKE_CROSSCOMPILING))
  add_direct_conformance_program(soft)
  add_conformance_run(local 0 DIRECT)
  add_conformance_run(udp-ipv4 1 DIRECT SETTINGS ANYVERBS_LINK=udp)
  set_tests_properties(conformance.udp-ipv4.direct PROPERTIES LABELS full)
  if(NOT WIN32)
    add_conformance_run(local-zero-copy 0 DIRECT SETTINGS ANYVERBS_ZERO_COPY=on)
    set_tests_properties(conformance.local-zero-copy.direct PROPERTIES LABELS full)
  endif()
endif()

# Each takes several times as long under Wine, and differs little from one that stays.
if(WIN32)
  set_tests_properties(conformance.local-ring conformance.udp-ipv6 conformance.local.direct
                       PROPERTIES LABELS full)
endif()
