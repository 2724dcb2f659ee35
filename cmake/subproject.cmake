# For when another project builds us, by FetchContent or add_subdirectory. Its compiler and its
# optimisation and sanitizer flags apply to us. Nothing of ours applies to it.

# project() gives our version to an outer project that has none.
if(outer_version STREQUAL "")
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

# The libraries find each other by name and place.
string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
set(CMAKE_${configuration}_POSTFIX "")
foreach(kind ARCHIVE LIBRARY RUNTIME)
  unset(CMAKE_${kind}_OUTPUT_DIRECTORY_${configuration})
endforeach()

# Our files were not written for the outer project's unity build, or for its warnings.
set(CMAKE_UNITY_BUILD OFF)
if(NOT ANYVERBS_WERROR)
  add_compile_options(-w)
endif()
