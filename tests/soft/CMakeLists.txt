add_executable(anyverbs-soft-tests
  main.cpp child_${ANYVERBS_OS}.cpp common.cpp
  any_link_test.cpp express_test.cpp footprint_${ANYVERBS_OS}_test.cpp limits_test.cpp
  multicast_test.cpp shortcuts_test.cpp unmapped_test.cpp port_${ANYVERBS_OS}_test.cpp)
if(WIN32)
  target_sources(anyverbs-soft-tests PRIVATE pipes_windows_test.cpp)
  target_compile_definitions(anyverbs-soft-tests PRIVATE WIN32_LEAN_AND_MEAN)
else()
  target_sources(anyverbs-soft-tests PRIVATE
    fork_test.cpp interfaces_test.cpp ring_test.cpp users_posix_test.cpp zero_copy_test.cpp)
endif()
target_link_libraries(anyverbs-soft-tests PRIVATE anyverbs_test_verbs anyverbs_soft)
set_target_properties(anyverbs-soft-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Optimising the expectations would take far longer than running them.
target_compile_options(anyverbs-soft-tests PRIVATE -O0)

# Settings are read once, so each set of them needs a process.
function(add_soft_run name filter)
  leave_out_unsupported(filter)
  add_test(NAME soft.${name} COMMAND anyverbs-soft-tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(soft.${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()

if(WIN32)
  # Wine's WriteProcessMemory ignores the protection of pages.
  add_soft_run(local AnyLink*:Express*:Shortcuts*:LocalMulticast*:Pipes*:Sections*-AnyLinkUnmapped*)
  add_soft_run(local-ring AnyLinkUnmapped* ANYVERBS_KERNEL_COPY=off)
else()
  add_soft_run(local AnyLink*:Express*:Shortcuts*:Ring*:Interfaces*:LocalMulticast*)
  add_soft_run(local-ring AnyLink* ANYVERBS_KERNEL_COPY=off)
  add_soft_run(zero-copy ZeroCopy* ANYVERBS_ZERO_COPY=on)
  add_soft_run(own-fault OwnFault*)
endif()
add_soft_run(limits Limits*)
set_tests_properties(soft.limits PROPERTIES LABELS full)
add_soft_run(udp AnyLink*:Port* ANYVERBS_LINK=udp ANYVERBS_PORT=24791)

# Apart, because it must reach the device in libibverbs, and not a copy of its own.
add_executable(anyverbs-relay-tests
  main.cpp child_${ANYVERBS_OS}.cpp common.cpp relay_batch_test.cpp relay_test.cpp)
if(WIN32)
  target_compile_definitions(anyverbs-relay-tests PRIVATE WIN32_LEAN_AND_MEAN)
else()
  target_sources(anyverbs-relay-tests PRIVATE relay_posix_test.cpp)
endif()
target_link_libraries(anyverbs-relay-tests PRIVATE anyverbs_cm anyverbs_private anyverbs_test_verbs)
set_target_properties(anyverbs-relay-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(anyverbs-relay-tests PRIVATE -O0)

function(add_relay_run name filter)
  leave_out_unsupported(filter)
  add_test(NAME soft.${name} COMMAND anyverbs-relay-tests --gtest_brief=1 --gtest_filter=${filter})
  # A host has one relay.
  set_tests_properties(soft.${name} PROPERTIES ENVIRONMENT "${ARGN}" RESOURCE_LOCK relay)
endfunction()

add_relay_run(relay Batches*:Relay*:LocalRelay* ANYVERBS_PORT=24798)
add_relay_run(relay-udp Relay* ANYVERBS_LINK=udp ANYVERBS_PORT=24798)
