set(dll_name anyverbs-nd.dll)
set(dll_DESCRIPTION "NetworkDirect provider")
configure_file(${PROJECT_SOURCE_DIR}/cmake/package_version.rc.in version.rc @ONLY)

add_library(anyverbs_nd MODULE
  adapter.cpp answers.cpp cards.cpp completion_queue.cpp connector.cpp connector_events.cpp
  device.cpp entry.cpp listener.cpp memory.cpp provider.cpp queue_pair.cpp requests.cpp
  shared_receive_queue.cpp status.cpp v1/adapter.cpp v1/connector.cpp v1/endpoint.cpp
  exports.def libraries.rc ${CMAKE_CURRENT_BINARY_DIR}/version.rc)
target_link_libraries(anyverbs_nd PRIVATE anyverbs_catalog anyverbs_frontend uuid)
set_target_properties(anyverbs_nd PROPERTIES
  PREFIX "" OUTPUT_NAME anyverbs-nd LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
