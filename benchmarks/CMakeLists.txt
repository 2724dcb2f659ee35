# Debian has Google Benchmark for Linux only, and under Wine a time means something only as a ratio.
if(WIN32)
  add_executable(netdirect-instructions netdirect_instructions.cpp)
  target_link_libraries(netdirect-instructions PRIVATE ibverbs)
  add_executable(interface-costs interface_costs.cpp)
  target_link_libraries(interface-costs PRIVATE interface_links)
  return()
endif()

# Nor would times under an emulator. Built with a sanitizer, the programs have no use either.
if(CMAKE_CROSSCOMPILING OR ANYVERBS_SANITIZE)
  return()
endif()

find_package(benchmark REQUIRED)

# Optimised across layers, as the libraries are.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ${ANYVERBS_LTO})

add_executable(benchmarks crc_bench.cpp engine_bench.cpp)
target_link_libraries(benchmarks PRIVATE anyverbs_engine benchmark::benchmark_main)

add_executable(card-instructions card_instructions.cpp)
target_link_libraries(card-instructions PRIVATE ibverbs)
# With no run path, it gets the system's libibverbs unless `anyverbs run` starts it.
set_target_properties(card-instructions PROPERTIES SKIP_BUILD_RPATH ON)

# What scripts/bench runs.
add_executable(floors floors.cpp)

add_executable(scale scale/active.cpp scale/connect.cpp scale/idle.cpp scale/main.cpp scale/trial.cpp)
target_include_directories(scale PRIVATE .)
target_link_libraries(scale PRIVATE ibverbs rdmacm)
set_target_properties(scale PROPERTIES UNITY_BUILD ON)

find_library(DEFLATE_LIBRARY deflate REQUIRED)
add_executable(crc-beside-libdeflate crc_beside_libdeflate.cpp)
target_link_libraries(crc-beside-libdeflate PRIVATE anyverbs_wire ${DEFLATE_LIBRARY})

add_executable(write-instructions write_instructions.cpp)
target_link_libraries(write-instructions PRIVATE ibverbs)
add_executable(write-instructions-direct-soft write_instructions.cpp)
target_link_libraries(write-instructions-direct-soft PRIVATE anyverbs::direct_soft)

add_custom_target(bench_programs)
add_dependencies(bench_programs anyverbs anyverbs-direct-soft crc-beside-libdeflate floors scale
                 write-instructions write-instructions-direct-soft)
