set(dll_name anyverbs-run.dll)
set(dll_DESCRIPTION "Shows the NetworkDirect provider to a program under anyverbs run")
configure_file(${PROJECT_SOURCE_DIR}/cmake/package_version.rc.in version.rc @ONLY)

anyverbs_layer(redirect SOURCES redirect.cpp)

add_library(anyverbs_run MODULE
  children.cpp entry.cpp winsock.cpp ${CMAKE_CURRENT_BINARY_DIR}/version.rc)
target_link_libraries(anyverbs_run PRIVATE anyverbs_catalog anyverbs_launch anyverbs_redirect)
target_link_options(anyverbs_run PRIVATE LINKER:--exclude-all-symbols)
set_target_properties(anyverbs_run PROPERTIES
  PREFIX "" OUTPUT_NAME anyverbs-run LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(anyverbs anyverbs_nd anyverbs_run)
