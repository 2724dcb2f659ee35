anyverbs_layer(interpose USES ${CMAKE_DL_LIBS})

# anyverbs_preloaded(<target> <output name>): a library for `anyverbs run` to preload, whose
# exports.map is in the calling folder.
function(anyverbs_preloaded target name)
  target_link_libraries(${target} PRIVATE anyverbs_interpose)
  # These two make the C library's headers define or rename the functions that we replace.
  target_compile_options(${target} PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS)
  set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${version_script}")
  if(NOT ANYVERBS_SANITIZE)
    target_link_options(${target} PRIVATE "LINKER:-z,defs")
  endif()
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF
    UNITY_BUILD OFF  # The compiler takes what we replace for the C library's own.
    LINK_DEPENDS ${version_script}
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN")
endfunction()
