# `anyverbs run` preloads this, to show soft devices in /sys/class/infiniband and /dev/infiniband.
add_library(anyverbs_sysfs SHARED
  attributes.cpp descriptors_linux.cpp libc_folders_linux.cpp libc_open_linux.cpp
  libc_status_linux.cpp lookup_linux.cpp stream_linux.cpp)
target_link_libraries(anyverbs_sysfs PRIVATE ibverbs ${CMAKE_DL_LIBS})
# These two make the C library's headers define or rename the functions that we replace.
target_compile_options(anyverbs_sysfs PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS)

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(anyverbs_sysfs PRIVATE "LINKER:--version-script=${version_script}")
if(NOT ANYVERBS_SANITIZE)
  target_link_options(anyverbs_sysfs PRIVATE "LINKER:-z,defs")
endif()
set_target_properties(anyverbs_sysfs PROPERTIES
  OUTPUT_NAME anyverbs-sysfs
  INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF
  UNITY_BUILD OFF  # The compiler takes what we replace for the C library's own.
  LINK_DEPENDS ${version_script}
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN")
