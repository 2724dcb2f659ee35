add_executable(anyverbs-sockets-tests main.cpp bad_peer_test.cpp datagram_test.cpp stream_test.cpp)
if(NOT WIN32)
  target_sources(anyverbs-sockets-tests PRIVATE like_kernel_test.cpp posix_test.cpp)
  # For tests/programs/test_rsockets.py.
  add_library(route_to_self MODULE route_to_self.c)
  target_link_libraries(route_to_self PRIVATE anyverbs_headers ${CMAKE_DL_LIBS})
  set_target_properties(route_to_self PROPERTIES
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
target_link_libraries(anyverbs-sockets-tests PRIVATE anyverbs_test_verbs rdmacm)
set_target_properties(anyverbs-sockets-tests PROPERTIES UNITY_BUILD ON)
# Optimising the expectations would take far longer than running them.
target_compile_options(anyverbs-sockets-tests PRIVATE -O0)

function(add_sockets_run name filter)
  add_test(NAME sockets.${name}
    COMMAND ${launcher} $<TARGET_FILE:anyverbs-sockets-tests> --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(sockets.${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()

set(launcher ${ON_ANYVERBS})
add_sockets_run(local -*Preloaded*)
add_sockets_run(udp -*Preloaded* ANYVERBS_LINK=udp ANYVERBS_PORT=24796)
if(WIN32)
  # It has no immediate data, and does not wait for a receive.
  add_sockets_run(netdirect */Stream.*/Rsockets:Mappings.*
                  ANYVERBS_ND_PROVIDER=anyverbs-test-card.dll ANYVERBS_DEVICES=nd0)
  set_tests_properties(sockets.udp PROPERTIES LABELS full)
elseif(NOT ANYVERBS_SANITIZE MATCHES thread)
  # ThreadSanitizer puts off signals in its own way, and would not see the calls that we answer.
  list(APPEND launcher --sockets)
  add_sockets_run(preloaded *Preloaded*)
  add_sockets_run(preloaded-udp *Preloaded* ANYVERBS_LINK=udp ANYVERBS_PORT=24797)
  set_tests_properties(sockets.preloaded-udp PROPERTIES LABELS full)
endif()
