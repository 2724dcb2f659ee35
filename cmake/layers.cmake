# Compiler settings for the whole tree, and anyverbs_layer().

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# Verbs gives one object two types (ibv_cq and ibv_cq_ex). And with strict aliasing, GCC 12 at -O3
# turns a loop over List::pop() into one that never ends.
add_compile_options(-fno-strict-aliasing)
if(WIN32)
  # The last part of the name of a file that serves one system.
  set(ANYVERBS_OS windows)
  add_compile_definitions(_WIN32_WINNT=0x0A00)
  # Nothing that we build needs a MinGW runtime beside it.
  add_link_options(-static)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
else()
  set(ANYVERBS_OS posix)
endif()
if(ANYVERBS_WERROR)
  add_compile_options(-Werror)
endif()
if(ANYVERBS_SANITIZE)
  add_compile_options(-fsanitize=${ANYVERBS_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ANYVERBS_SANITIZE})
  # ThreadSanitizer ignores fences. Ours order memory between processes, which it cannot see anyway.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()

# anyverbs_layer(<name> [FREESTANDING] [SOURCES <file>...] [USES <target>...])
#
# Makes the current folder the library anyverbs_<name>. Its headers are included as
# "<folder>/<file>.h", through a link that only its users have on their include path,
# so including a layer that USES does not name fails to compile.
function(anyverbs_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer FREESTANDING "" "SOURCES;USES")
  set(target anyverbs_${name})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)

  if(layer_SOURCES)
    add_library(${target} STATIC ${layer_SOURCES})
    set(scope PUBLIC)
  else()
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(${target} ${scope} ${view})
  target_link_libraries(${target} ${scope} ${layer_USES})
  if(layer_FREESTANDING AND layer_SOURCES)
    target_compile_options(${target} PRIVATE -fno-exceptions -fno-threadsafe-statics)
  endif()
endfunction()
