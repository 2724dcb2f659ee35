# rsockets. It is a client of the public API like any front end, but programs expect it in librdmacm.
anyverbs_layer(sockets_headers USES anyverbs_headers anyverbs_os anyverbs_support anyverbs_wire)
add_library(anyverbs_sockets OBJECT
  addresses.cpp entry.cpp entry_${ANYVERBS_OS}.cpp options.cpp queues.cpp reactor.cpp
  reactor_thread.cpp system_${ANYVERBS_OS}.cpp table.cpp waiting.cpp
  datagram/formats.cpp datagram/options.cpp datagram/outlet.cpp datagram/socket.cpp
  stream/connection.cpp stream/connection_setup.cpp stream/inbound.cpp stream/listener.cpp
  stream/rsockets.cpp stream/sdp.cpp stream/socket.cpp)
if(NOT WIN32)
  target_sources(anyverbs_sockets PRIVATE epoll_posix.cpp)
endif()
target_link_libraries(anyverbs_sockets PRIVATE anyverbs_sockets_headers)
# The version script of librdmacm decides.
set_target_properties(anyverbs_sockets PROPERTIES CXX_VISIBILITY_PRESET default)
