# Other RDMA interfaces, as clients of verbs and rdmacm. Each is a DLL.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
add_compile_definitions(NOMINMAX)

foreach(part catalog common nd run)
  add_subdirectory(${part})
endforeach()
