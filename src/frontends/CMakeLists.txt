# Other RDMA interfaces, as clients of verbs and rdmacm. Each is a DLL.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
add_compile_definitions(NOMINMAX)

add_subdirectory(catalog)  # The netdirect device reads it too.
if(ANYVERBS_COMMAND)
  include(winofed.cmake)
  foreach(part common nd run datconf dapl winverbs complib ibal)
    add_subdirectory(${part})
  endforeach()
endif()
