# libFuzzer targets, which docs/fuzzing.md describes. Only the fuzz preset builds them; the others
# know how they are compiled, for clang-tidy.
option(ANYVERBS_FUZZ "Build the fuzzers, which needs clang" OFF)
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(fuzzers)

# Only the code under test guides the search.
set(guides $<$<BOOL:${ANYVERBS_FUZZ}>:-fsanitize=fuzzer-no-link>)
if(ANYVERBS_FUZZ)
  foreach(layer wire engine cm support)
    target_compile_options(anyverbs_${layer} PRIVATE ${guides})
  endforeach()
endif()

add_library(fuzz_entry OBJECT entry.cpp)
target_link_libraries(fuzz_entry PUBLIC anyverbs_base)

# add_fuzzer(<name> <inputs in a test run> <library>...)
function(add_fuzzer name runs)
  add_executable(fuzz-${name} ${name}.cpp)
  target_link_libraries(fuzz-${name} PRIVATE fuzz_entry ${ARGN})
  if(NOT ANYVERBS_FUZZ)
    return()
  endif()
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${name})
  add_test(NAME fuzz.${name} COMMAND fuzz-${name} -seed=1 -runs=${runs} -max_len=6144 -verbosity=0
                                     -timeout=120
                                     -artifact_prefix=${PROJECT_BINARY_DIR}/${name}-)
endfunction()

add_fuzzer(packet 20000 anyverbs_wire)
add_fuzzer(cm 10000 anyverbs_cm_world)
add_fuzzer(settings 20000 anyverbs_support)

# A program on a simulated host, and a peer that forges packets for it.
add_library(fuzz_program STATIC forger.cpp program.cpp
  ../sim/channel.cpp ../sim/host.cpp ../sim/memory.cpp ../sim/world.cpp)
target_link_libraries(fuzz_program PUBLIC anyverbs_engine)
set_target_properties(fuzz_program PROPERTIES UNITY_BUILD ON)
add_fuzzer(qp 5000 fuzz_program)

# The local link without the rest of the device. Each of its loads, and the parser's, is reported to
# mock_system.cpp.
set(local_link hub inbound outbound publisher segments shortcuts)
list(TRANSFORM local_link REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/devices/soft/local/\\0.cpp")
add_library(fuzz_local_link OBJECT ${local_link} ${PROJECT_SOURCE_DIR}/src/wire/packet.cpp)
target_include_directories(fuzz_local_link PUBLIC ${PROJECT_BINARY_DIR}/layers/soft)
target_link_libraries(fuzz_local_link PUBLIC anyverbs_engine anyverbs_os anyverbs_support)
target_compile_options(fuzz_local_link PRIVATE
  ${guides} $<$<BOOL:${ANYVERBS_FUZZ}>:-fsanitize-coverage=trace-loads>)

add_fuzzer(shared_memory 3000 fuzz_local_link fuzz_program)
target_sources(fuzz-shared_memory PRIVATE local_peer.cpp mock_system.cpp)
target_link_options(fuzz-shared_memory PRIVATE
  LINKER:--wrap=getsockopt,--wrap=mmap,--wrap=munmap,--wrap=syscall)
set_target_properties(fuzz_local_link fuzz-shared_memory PROPERTIES UNITY_BUILD ON)
