add_library(rdmacm SHARED
  address_info.cpp devices.cpp endpoint.cpp entry_events.cpp entry_ids.cpp events.cpp id.cpp
  id_addresses.cpp id_connections.cpp id_events.cpp id_multicast.cpp id_queues.cpp id_system.cpp
  network_${ANYVERBS_OS}.cpp port.cpp process.cpp system_cm.cpp system_library.cpp)
# For programs, as anyverbs::verbs is.
anyverbs_direct_choice(device)
if(device)
  add_library(anyverbs::rdmacm INTERFACE IMPORTED GLOBAL)
  target_link_libraries(anyverbs::rdmacm INTERFACE rdmacm anyverbs::verbs)
else()
  add_library(anyverbs::rdmacm ALIAS rdmacm)
endif()
target_link_libraries(rdmacm
  PUBLIC ibverbs
  PRIVATE anyverbs_sockets anyverbs_os anyverbs_private anyverbs_support)

include(${ANYVERBS_OS}.cmake)
