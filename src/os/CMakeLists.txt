# Each header has one file per operating system.
set(parts clock event_signal file_identity fork guarded_memory handle identity interfaces
          local_socket lock memory_map moved_pages peer_process poller port_holder random
          shared_file shared_memory thread udp_call udp_receiver udp_sender)
if(WIN32)
  list(APPEND parts completions names pipe security sockets waiters)
  set(system_libraries bcrypt iphlpapi ntdll synchronization ws2_32)
  # Link-time optimisation does not see what its assembly defines.
  set_source_files_properties(guarded_memory_windows.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)
endif()
list(TRANSFORM parts APPEND _${ANYVERBS_OS}.cpp)

find_package(Threads REQUIRED)
anyverbs_layer(os SOURCES lock.cpp ${parts} USES anyverbs_base Threads::Threads ${system_libraries})
