add_library(anyverbs-test-card MODULE card/calls.cpp card/provider.cpp card/exports.def)
target_link_libraries(anyverbs-test-card PRIVATE anyverbs_headers ibverbs)
add_dependencies(anyverbs-test-card anyverbs_nd)
set_target_properties(anyverbs-test-card PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} UNITY_BUILD ON)
target_compile_options(anyverbs-test-card PRIVATE -O0)

add_executable(anyverbs-netdirect-tests
  connections_test.cpp device_test.cpp providers_test.cpp removal_test.cpp
  ../conformance/suite.cpp ../rdmacm/system_windows.cpp)
target_link_libraries(anyverbs-netdirect-tests PRIVATE anyverbs_test_verbs rdmacm GTest::gmock_main)
set_target_properties(anyverbs-netdirect-tests PROPERTIES UNITY_BUILD ON)
set_source_files_properties(../rdmacm/system_windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Optimising the expectations would take far longer than running them.
target_compile_options(anyverbs-netdirect-tests PRIVATE -O0)

set(lists ${CMAKE_CURRENT_SOURCE_DIR}/lists)

# For `anyverbs check`, which runs without the opt-in settings.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lists}/verbs.txt ${lists}/plain.txt)
file(READ ${lists}/verbs.txt on_any_provider)
file(READ ${lists}/plain.txt without_opt_in)
file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/anyverbs-conformance-netdirect.txt
     CONTENT "${on_any_provider}\n${without_opt_in}")
configure_file(${lists}/rdmacm.txt
               ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/anyverbs-rdmacm-tests-netdirect.txt COPYONLY)

set(ours ANYVERBS_DEVICES=nd0 ANYVERBS_ND_PROVIDER=anyverbs-nd.dll)
set(card ANYVERBS_DEVICES=nd0 ANYVERBS_ND_PROVIDER=anyverbs-test-card.dll)
set(opt_in ANYVERBS_ND_IMMEDIATE=1 ANYVERBS_ND_WAIT_FOR_RECEIVE=1)

# add_netdirect_run(<name> <program> <filter> [FULL] [LISTS <name>...] [SETTINGS <variable=value>...])
function(add_netdirect_run name program filter)
  cmake_parse_arguments(PARSE_ARGV 3 run FULL "" "LISTS;SETTINGS")
  list(TRANSFORM run_LISTS REPLACE ".+" "--skip-listed=${lists}/\\0.txt")
  add_test(NAME netdirect.${name}
           COMMAND ${ON_ANYVERBS} $<TARGET_FILE:anyverbs-${program}> ${run_LISTS} --gtest_brief=1
                   --gtest_filter=${filter})
  set_tests_properties(netdirect.${name} PROPERTIES ENVIRONMENT "${run_SETTINGS}")
  if(run_FULL)
    set_tests_properties(netdirect.${name} PROPERTIES LABELS full)
  endif()
endfunction()

add_netdirect_run(ours netdirect-tests Adapter*:Rendezvous.* FULL SETTINGS ${ours})
add_netdirect_run(card netdirect-tests Adapter*:Rendezvous.*:Removal.* SETTINGS ${card})
add_netdirect_run(card-opt-in netdirect-tests OptIn*:Rendezvous.* SETTINGS ${card} ${opt_in})
add_netdirect_run(catalog netdirect-tests Catalog.*)
add_netdirect_run(setting netdirect-tests Setting.*)

# Under Wine a connection takes a while, and a provider takes seconds to give up on a peer.
set(quick Channel.*:CompletionQueue.*:Ordering.*:Protection.*:Srq.*:States.*:Type1Window.*)
add_netdirect_run(conformance.ours.quick conformance ${quick} LISTS verbs plain SETTINGS ${ours})
add_netdirect_run(conformance.ours conformance -${quick} FULL LISTS verbs plain SETTINGS ${ours})
add_netdirect_run(conformance.ours-opt-in conformance * FULL
                  LISTS verbs opt-in SETTINGS ${ours} ${opt_in})
add_netdirect_run(conformance.card conformance * FULL
                  LISTS card verbs plain card-plain SETTINGS ${card})
add_netdirect_run(conformance.card-opt-in conformance * FULL
                  LISTS card verbs opt-in SETTINGS ${card} ${opt_in})
add_netdirect_run(rdmacm.ours rdmacm-tests * FULL LISTS rdmacm SETTINGS ${ours})
add_netdirect_run(rdmacm.card rdmacm-tests * LISTS rdmacm SETTINGS ${card})

add_direct_conformance_program(netdirect)
set(direct conformance-direct-netdirect)
# No ANYVERBS_DEVICES: the direct build lists no other kind.
add_netdirect_run(conformance.direct.quick ${direct} ${quick}
                  LISTS verbs plain SETTINGS ANYVERBS_ND_PROVIDER=anyverbs-nd.dll)
add_netdirect_run(conformance.direct ${direct} -${quick} FULL LISTS verbs plain SETTINGS ${ours})
add_netdirect_run(conformance.direct-opt-in ${direct} *Immediate*:NotReady.*:${quick} FULL
                  LISTS card verbs opt-in SETTINGS ${card} ${opt_in})

# The budget is for optimised code.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  add_test(NAME netdirect.instructions COMMAND ${ON_ANYVERBS} $<TARGET_FILE:netdirect-instructions>)
  set_tests_properties(netdirect.instructions PROPERTIES ENVIRONMENT "${ours}")
endif()
