anyverbs_layer(frontend USES rdmacm anyverbs_support ntdll synchronization
  SOURCES addresses.cpp channels.cpp dispatcher.cpp lock.cpp object.cpp overlapped.cpp)

# What only the interfaces that run on any device need. It stays out of the NetworkDirect provider.
add_library(anyverbs_frontend_verbs STATIC
  completion_queue.cpp connection.cpp device.cpp queue_pair.cpp resource.cpp)
target_link_libraries(anyverbs_frontend_verbs PUBLIC anyverbs_frontend)
