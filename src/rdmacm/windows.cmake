include(${PROJECT_SOURCE_DIR}/cmake/package_dll.cmake)

target_sources(rdmacm PRIVATE caller_errno_windows.cpp waiting_windows.cpp)
# Programs fill socket addresses with htons and its kin.
target_link_libraries(rdmacm PUBLIC ws2_32)

set(include ${PROJECT_SOURCE_DIR}/include)
anyverbs_dll(rdmacm
  DESCRIPTION "RDMA connection manager"
  VERSION_SCRIPT ${CMAKE_CURRENT_SOURCE_DIR}/librdmacm.map
  HEADERS ${include}/rdma/rdma_cma.h ${include}/rdma/rdma_verbs.h ${include}/rdma/rsocket.h
  ALSO anyverbs_cm_send anyverbs_open_cm_event_handle anyverbs_req_cm_event_packet)
