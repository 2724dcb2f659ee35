# anyverbs_dll(<target> DESCRIPTION <text> VERSION_SCRIPT <file> HEADERS <file>... [ALSO <name>...])
#
# Makes <target> a DLL for programs of any compiler. It exports the names in the Linux library's
# version script that HEADERS declare, and those that exist only on Windows (ALSO).
include_guard()

find_program(ANYVERBS_DLLTOOL NAMES llvm-dlltool llvm-dlltool-14
             DOC "Makes import libraries in Microsoft's format")
if(NOT ANYVERBS_DLLTOOL)
  message(WARNING "llvm-dlltool was not found, so there will be no ibverbs.lib or rdmacm.lib for "
                  "Visual Studio. Install LLVM, or set ANYVERBS_DLLTOOL.")
endif()

function(anyverbs_declared_names result script headers)
  set(declarations "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(APPEND declarations "${text}")
  endforeach()
  file(READ ${script} text)
  string(REGEX MATCHALL "\n    [a-z0-9_]+" candidates "${text}")
  list(TRANSFORM candidates STRIP)
  set(names "")
  foreach(name IN LISTS candidates)
    string(FIND "${declarations}" " ${name}(" position)
    if(position GREATER_EQUAL 0)
      list(APPEND names ${name})
    endif()
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script} ${headers})
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# Microsoft's linker mislinks the import libraries of GNU ld when it discards unused code.
function(anyverbs_msvc_import_library target definition dll_name)
  if(ANYVERBS_DLLTOOL)
    set(library ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/${target}.lib)
    add_custom_command(TARGET ${target} POST_BUILD BYPRODUCTS ${library} VERBATIM
      COMMAND ${ANYVERBS_DLLTOOL} -m i386:x86-64 -D ${dll_name} -d ${definition} -l ${library})
    set_target_properties(${target} PROPERTIES ANYVERBS_MSVC_IMPORT_LIBRARY ${library})
  endif()
endfunction()

function(anyverbs_dll target)
  cmake_parse_arguments(PARSE_ARGV 1 dll "" "DESCRIPTION;VERSION_SCRIPT" "HEADERS;ALSO")
  set(dll_name lib${target}.dll)

  anyverbs_declared_names(exports ${dll_VERSION_SCRIPT} "${dll_HEADERS}")
  list(APPEND exports ${dll_ALSO})
  list(SORT exports)
  # Link-time optimisation does not read the definition file, and would drop them all.
  list(TRANSFORM exports PREPEND "LINKER:--undefined=" OUTPUT_VARIABLE kept)
  target_link_options(${target} PRIVATE ${kept})
  list(JOIN exports "\n  " exports)
  set(definition ${CMAKE_CURRENT_BINARY_DIR}/${target}.def)
  file(CONFIGURE OUTPUT ${definition} CONTENT "LIBRARY ${dll_name}\nEXPORTS\n  ${exports}\n")

  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/package_version.rc.in version.rc @ONLY)
  target_sources(${target} PRIVATE ${definition} ${CMAKE_CURRENT_BINARY_DIR}/version.rc)
  anyverbs_msvc_import_library(${target} ${definition} ${dll_name})
endfunction()
