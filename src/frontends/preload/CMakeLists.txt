# `anyverbs run --sockets` preloads this, to move the bytes of a program's own sockets by rsockets.
add_library(anyverbs_preload SHARED
  datagrams.cpp epoll.cpp hand_over.cpp inside.cpp lane.cpp leftover.cpp own_descriptors.cpp
  registry.cpp socket.cpp stream.cpp stream_handshake.cpp transfer.cpp trust.cpp usher.cpp waiting.cpp
  libc_descriptors.cpp libc_processes.cpp libc_signals.cpp libc_syscall.cpp libc_transfers.cpp
  libc_waiting.cpp)
target_link_libraries(anyverbs_preload PRIVATE rdmacm anyverbs_os anyverbs_support)
anyverbs_preloaded(anyverbs_preload anyverbs-sockets)
# Only the files that define the C library's functions must stand alone.
set_target_properties(anyverbs_preload PROPERTIES UNITY_BUILD ON)
file(GLOB replacements libc_*.cpp)
set_source_files_properties(${replacements} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
