include(${PROJECT_SOURCE_DIR}/cmake/package_dll.cmake)

target_sources(ibverbs PRIVATE runtimes_windows.cpp waiting_windows.cpp)
target_link_libraries(ibverbs PRIVATE anyverbs_os)

set(include ${PROJECT_SOURCE_DIR}/include)
file(GLOB headers ${include}/infiniband/verbs/*.h ${include}/anyverbs/*.h
     ${include}/anyverbs/direct/start.h)
anyverbs_dll(ibverbs
  DESCRIPTION "RDMA verbs"
  VERSION_SCRIPT ${CMAKE_CURRENT_SOURCE_DIR}/libibverbs.map.in
  HEADERS ${headers} ${PROJECT_SOURCE_DIR}/src/private/library.h
          ${PROJECT_SOURCE_DIR}/src/private/relay.h ${PROJECT_SOURCE_DIR}/src/private/table.h
  ALSO anyverbs_open_async_event_handle anyverbs_open_cq_event_handle
       anyverbs_req_async_event_packet anyverbs_req_cq_event_packet
       _anyverbs_runtime_ends _anyverbs_runtime_starts anyverbs_private_set_errno)
