add_subdirectory(../os/launch launch)

add_library(anyverbs_commands OBJECT
  check.cpp devices.cpp entry_${ANYVERBS_OS}.cpp inventory.cpp json.cpp main.cpp
  nd_${ANYVERBS_OS}.cpp run.cpp table.cpp
  doctor/doctor.cpp doctor/path.cpp doctor/sightings.cpp doctor/this_host.cpp
  relay/relay_${ANYVERBS_OS}.cpp
  stat/report.cpp stat/stat.cpp stat/subject.cpp)
target_compile_definitions(anyverbs_commands PUBLIC ANYVERBS_VERSION="${PROJECT_VERSION}")
target_link_libraries(anyverbs_commands
  PUBLIC ibverbs rdmacm anyverbs_capture anyverbs_launch anyverbs_os anyverbs_support)
set_target_properties(anyverbs_commands PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
# Optimising the large header-only libraries would take longer than all the rest.
target_compile_options(anyverbs_commands PRIVATE -Og)
set_source_files_properties(json.cpp main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(CMAKE_CROSSCOMPILING)
  # The build machine's copies serve, being only headers. The compiler sees them through links,
  # because the folder that they are in also holds that machine's C library.
  set(view ${CMAKE_CURRENT_BINARY_DIR}/third_party)
  file(MAKE_DIRECTORY ${view})
  foreach(header CLI/CLI.hpp fmt/format.h nlohmann/json.hpp)
    cmake_path(GET header PARENT_PATH folder)
    find_path(ANYVERBS_${folder}_INCLUDE_DIR ${header} REQUIRED
              PATHS /usr/local/include /usr/include NO_CMAKE_FIND_ROOT_PATH)
    file(CREATE_LINK ${ANYVERBS_${folder}_INCLUDE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
  endforeach()
  target_include_directories(anyverbs_commands SYSTEM PUBLIC ${view})
  target_compile_definitions(anyverbs_commands PUBLIC FMT_HEADER_ONLY)
else()
  find_package(CLI11 REQUIRED)
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
  target_link_libraries(anyverbs_commands PUBLIC
    CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
endif()

if(WIN32)
  target_sources(anyverbs_commands PRIVATE relay/driver_windows.cpp)
  target_link_libraries(anyverbs_commands PUBLIC anyverbs_catalog PRIVATE anyverbs_private)
endif()

# The commands, and `anyverbs perf` built against `verbs`.
function(add_command_line name verbs)
  add_executable(${name} ${ARGN}
    perf/client.cpp perf/connection.cpp perf/control.cpp perf/endpoint.cpp perf/options.cpp
    perf/plan.cpp perf/protocol.cpp perf/report.cpp perf/server.cpp perf/traffic_client.cpp
    perf/traffic_server.cpp)
  target_link_libraries(${name} PRIVATE anyverbs_commands ${verbs})
  # They are one batch, so the loops can inline what the other files define.
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
  if(WIN32)
    target_link_options(${name} PRIVATE -municode)  # For wmain.
    return()
  endif()

  # `anyverbs run` preloads this too.
  add_dependencies(${name} anyverbs_preload anyverbs_sysfs)
  # bin and lib can be copied anywhere together. The second entry serves where there is no /proc,
  # which $ORIGIN needs. As a DT_RPATH, both beat another libibverbs in LD_LIBRARY_PATH.
  set_target_properties(${name} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN/../lib;${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  target_link_options(${name} PRIVATE "LINKER:--disable-new-dtags")
endfunction()

add_command_line(anyverbs anyverbs::verbs)
# To measure the direct build beside the ordinary one.
add_command_line(anyverbs-direct-soft anyverbs::direct_soft EXCLUDE_FROM_ALL)
