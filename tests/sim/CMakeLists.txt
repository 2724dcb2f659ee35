# Simulated hosts and networks for the engine. docs/simulation.md describes them.
add_library(anyverbs_sim STATIC
  bad_peer.cpp channel.cpp checkers.cpp crowd.cpp flow.cpp host.cpp memory.cpp pair.cpp
  receive_pool.cpp scenario.cpp simulation.cpp world.cpp)
target_include_directories(anyverbs_sim PUBLIC .)
target_link_libraries(anyverbs_sim PUBLIC anyverbs_engine)
set_target_properties(anyverbs_sim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(simulate main.cpp)
target_link_libraries(simulate PRIVATE anyverbs_sim)

add_test(NAME sim.seeds COMMAND simulate --runs=700)
add_test(NAME sim.bad_peer COMMAND simulate --bad-peer --runs=500)
add_test(NAME sim.many_seeds COMMAND simulate --seed=1001 --runs=10000)
add_test(NAME sim.many_bad_peers COMMAND simulate --bad-peer --seed=1001 --runs=10000)
set_tests_properties(sim.many_seeds sim.many_bad_peers PROPERTIES LABELS full)

add_executable(simulate-crowd crowd_main.cpp)
target_link_libraries(simulate-crowd PRIVATE anyverbs_sim)
add_test(NAME sim.crowd COMMAND simulate-crowd "MTU 4096")
add_test(NAME sim.many_crowds COMMAND simulate-crowd)
set_tests_properties(sim.many_crowds PROPERTIES LABELS full)

add_executable(protocol_tests
  batches_test.cpp congestion_test.cpp errors_test.cpp extensions_test.cpp queues_test.cpp
  recovery_test.cpp replay_test.cpp sharing_test.cpp tail_loss_test.cpp unreliable_test.cpp)
target_link_libraries(protocol_tests PRIVATE anyverbs_sim GTest::gmock_main)
# No optimisation, and one file: the tests run in a moment, and GoogleTest is slow to compile.
target_compile_options(protocol_tests PRIVATE -O0)
set_target_properties(protocol_tests PROPERTIES UNITY_BUILD ON)
add_test(NAME sim.protocol COMMAND protocol_tests --gtest_brief=1)
