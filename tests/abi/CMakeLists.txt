find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

function(add_package_test name file marks)
  add_test(NAME abi.${name}
    COMMAND ${PYTEST} -p no:cacheprovider -m ${marks} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  # Each installation rewrites the build's install_manifest.txt.
  set_tests_properties(abi.${name} PROPERTIES
    ENVIRONMENT OUR_BUILD=${PROJECT_BINARY_DIR} RESOURCE_LOCK installation)
endfunction()

# A user's project is built without sanitizers, and cannot load libraries that have them.
if(ANYVERBS_INSTALL AND NOT ANYVERBS_SANITIZE)
  if(WIN32)
    add_package_test(package windows/package_test.py "not full")
  else()
    foreach(name package deb tarball subproject)
      add_package_test(${name} ${name}_test.py "not full")
    endforeach()
    foreach(name deb subproject)
      add_package_test(${name}.full ${name}_test.py full)
      set_tests_properties(abi.${name}.full PROPERTIES LABELS full TIMEOUT 1800)
    endforeach()
  endif()
endif()

if(WIN32)
  add_subdirectory(windows)
  return()
endif()

find_package(Threads REQUIRED)

# The reference is the distribution's rdma-core (libibverbs-dev).
find_path(RDMA_CORE_INCLUDE infiniband/verbs.h REQUIRED)
find_file(RDMA_CORE_LIBRARY libibverbs.so.1 PATHS ${ANYVERBS_SYSTEM_LIBDIRS} NO_DEFAULT_PATH REQUIRED)

foreach(check compilers layout symbols)
  add_test(NAME abi.${check}
    COMMAND ${PYTEST} -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${check}_test.py)
  set(environment
    OUR_INCLUDE=${PROJECT_SOURCE_DIR}/include OUR_LIBRARY=$<TARGET_SONAME_FILE:ibverbs>
    RDMA_CORE_INCLUDE=${RDMA_CORE_INCLUDE} RDMA_CORE_LIBRARY=${RDMA_CORE_LIBRARY})
  set_tests_properties(abi.${check} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

add_executable(entry_points_test entry_points_test.cpp helpers_test.cpp reply_path_test.cpp)
target_compile_definitions(entry_points_test PRIVATE RDMA_CORE_LIBRARY="${RDMA_CORE_LIBRARY}")
target_link_libraries(entry_points_test PRIVATE
  ibverbs GTest::gtest_main Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(entry_points_test PROPERTIES UNITY_BUILD ON)
target_compile_options(entry_points_test PRIVATE -O0)
add_test(NAME abi.entry_points COMMAND entry_points_test)
