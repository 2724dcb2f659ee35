add_library(anyverbs_cm_world STATIC world.cpp)
target_link_libraries(anyverbs_cm_world PUBLIC anyverbs_cm)

add_executable(simulate-cm simulation.cpp)
target_link_libraries(simulate-cm PRIVATE anyverbs_cm_world)
add_test(NAME cm.seeds COMMAND simulate-cm --runs=3000)
add_test(NAME cm.many_seeds COMMAND simulate-cm --seed=3001 --runs=100000)
set_tests_properties(cm.many_seeds PROPERTIES LABELS full)

add_executable(anyverbs-cm-tests
  protocol_test.cpp table_test.cpp ../soft/main.cpp ../soft/child_posix.cpp)
target_link_libraries(anyverbs-cm-tests
  PRIVATE anyverbs_cm_world anyverbs_private anyverbs_test_verbs)
# No optimisation, and one file: the tests run in a moment, and GoogleTest is slow to compile.
target_compile_options(anyverbs-cm-tests PRIVATE -O0)
set_target_properties(anyverbs-cm-tests PROPERTIES UNITY_BUILD ON)

function(add_cm_run name filter)
  leave_out_unsupported(filter)
  add_test(NAME cm.${name} COMMAND anyverbs-cm-tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(cm.${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()

add_cm_run(protocol Layout*:Protocol*)
add_cm_run(local AnyLink*:Local*:PortSpace* ANYVERBS_PORT=24792)
add_cm_run(udp AnyLink*:Wire* ANYVERBS_LINK=udp ANYVERBS_PORT=24793)
