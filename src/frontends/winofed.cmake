# anyverbs_winofed_dll(<name> DESCRIPTION <text> EXPORTS <macro> SOURCES <file>... [USES <target>...])
#
# Makes <name>.dll, which exports what its headers mark while <macro> is defined.
function(anyverbs_winofed_dll name)
  cmake_parse_arguments(PARSE_ARGV 1 dll "" "DESCRIPTION;EXPORTS" "SOURCES;USES")
  set(dll_name ${name}.dll)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/package_version.rc.in version.rc @ONLY)
  add_library(${name} SHARED ${dll_SOURCES} ${CMAKE_CURRENT_BINARY_DIR}/version.rc)
  add_library(anyverbs::${name} ALIAS ${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include/winofed)
  target_link_libraries(${name} PRIVATE ${dll_USES} INTERFACE ws2_32)
  set_target_properties(${name} PROPERTIES PREFIX "" DEFINE_SYMBOL ${dll_EXPORTS})

  set(definition ${CMAKE_CURRENT_BINARY_DIR}/${name}.def)
  target_link_options(${name} PRIVATE LINKER:--output-def,${definition})
  anyverbs_msvc_import_library(${name} ${definition} ${dll_name})
endfunction()
