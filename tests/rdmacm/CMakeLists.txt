if(NOT WIN32)
  find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

  # The reference is the distribution's rdma-core (librdmacm-dev).
  find_path(RDMACM_INCLUDE rdma/rdma_cma.h REQUIRED)
  find_file(RDMACM_LIBRARY librdmacm.so.1 PATHS ${ANYVERBS_SYSTEM_LIBDIRS} NO_DEFAULT_PATH REQUIRED)

  add_test(NAME rdmacm.abi
    COMMAND ${PYTEST} -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/abi_test.py)
  set(environment
    OUR_INCLUDE=${PROJECT_SOURCE_DIR}/include OUR_LIBRARY=$<TARGET_SONAME_FILE:rdmacm>
    RDMA_CORE_INCLUDE=${RDMACM_INCLUDE} RDMA_CORE_LIBRARY=${RDMACM_LIBRARY})
  set_tests_properties(rdmacm.abi PROPERTIES ENVIRONMENT "${environment}")
endif()

add_executable(anyverbs-rdmacm-tests
  main.cpp connections_test.cpp ids_test.cpp messages_test.cpp system_${ANYVERBS_OS}.cpp
  ../conformance/skip_list.cpp)
target_link_libraries(anyverbs-rdmacm-tests PRIVATE anyverbs_test_verbs rdmacm ${CMAKE_DL_LIBS})
if(NOT WIN32)
  target_sources(anyverbs-rdmacm-tests PRIVATE ../soft/child_posix.cpp)
  target_include_directories(anyverbs-rdmacm-tests PRIVATE ../soft)
endif()
# Most of the time goes on GoogleTest's headers, so they are read once.
set_target_properties(anyverbs-rdmacm-tests PROPERTIES UNITY_BUILD ON)
# Its names would clash with those of the tests.
set_source_files_properties(system_${ANYVERBS_OS}.cpp ../soft/child_posix.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Optimising the expectations would take far longer than running them.
target_compile_options(anyverbs-rdmacm-tests PRIVATE -O0)
# With no run path, the program gets the system's libraries unless `anyverbs run` starts it.
set_target_properties(anyverbs-rdmacm-tests PROPERTIES SKIP_BUILD_RPATH ON)

function(add_rdmacm_run name address)
  add_test(NAME rdmacm.${name}
    COMMAND ${ON_ANYVERBS} $<TARGET_FILE:anyverbs-rdmacm-tests> --address ${address} --gtest_brief=1)
  set_tests_properties(rdmacm.${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()

add_rdmacm_run(local 127.0.0.1)
add_rdmacm_run(local-ipv6 ::1)
add_rdmacm_run(udp 127.0.0.1 ANYVERBS_LINK=udp ANYVERBS_PORT=24793)
if(WIN32)
  set_tests_properties(rdmacm.local-ipv6 PROPERTIES LABELS full)
endif()
