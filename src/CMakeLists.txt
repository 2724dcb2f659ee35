# A call crosses four layers between ibv_post_send and a ring; let the compiler see through them.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ${ANYVERBS_LTO})
# Fields that were just stored one by one stall a vector load for longer than a message takes.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>
                    $<$<CXX_COMPILER_ID:Clang>:-fno-slp-vectorize>)

# Reading the headers takes several times as long as the code, so files are compiled in batches.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)
# Otherwise one file's <windows.h> would bring in a Winsock that clashes with the next one's.
add_compile_definitions($<$<PLATFORM_ID:Windows>:WIN32_LEAN_AND_MEAN>)

# The libraries call nothing as they load.
add_compile_definitions($<$<PLATFORM_ID:Windows>:ANYVERBS_NO_STARTUP_HOOK>)

foreach(layer base wire engine cm os support private devices verbs frontends/sockets rdmacm posix
              kernel)
  add_subdirectory(${layer})
endforeach()

if(ANYVERBS_COMMAND)
  add_subdirectory(cli)
  add_executable(anyverbs::command ALIAS anyverbs)
endif()
if(WIN32)
  add_subdirectory(frontends)
elseif(ANYVERBS_COMMAND)
  foreach(part interpose frontends/datconf sysfs frontends/preload)
    add_subdirectory(${part})
  endforeach()
endif()
