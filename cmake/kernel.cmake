# anyverbs_driver(<name> SOURCES <file>... [USES <target>...])
#
# Links the Windows driver bin/<name>.sys, as the target <name>_sys. It begins at DriverEntry and has
# no C or C++ runtime: libgcc gives only what the compiler calls of its own accord. It is not
# marked as WDM, which Windows takes to mean Plug and Play: `sc` could not start and stop it.
function(anyverbs_driver name)
  cmake_parse_arguments(PARSE_ARGV 1 driver "" "" "SOURCES;USES")
  set(target ${name}_sys)
  add_executable(${target} ${driver_SOURCES})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .sys INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
  target_link_libraries(${target} PRIVATE ${driver_USES} anyverbs_nt_imports anyverbs_nt)
  target_link_options(${target} PRIVATE -nostdlib -fno-lto
    LINKER:--subsystem,native,--entry,DriverEntry,--image-base,0x140000000
    LINKER:--dynamicbase,--enable-reloc-section,--nxcompat,--strip-debug
    # Nothing would apply the fix-ups that these need.
    LINKER:--disable-auto-import,--disable-runtime-pseudo-reloc)
endfunction()

# anyverbs_for_kernel(<target> <layer> [WITHOUT <regex>])
#
# Compiles a layer's sources again, with the kernel's flags. A driver that uses the objects takes
# nothing from the layer's own library, which is optimised at link time and may hold AVX.
function(anyverbs_for_kernel target layer)
  cmake_parse_arguments(PARSE_ARGV 2 copy "" WITHOUT "")
  get_target_property(folder ${layer} SOURCE_DIR)
  get_target_property(sources ${layer} SOURCES)
  get_target_property(batched ${layer} UNITY_BUILD)
  if(copy_WITHOUT)
    list(FILTER sources EXCLUDE REGEX ${copy_WITHOUT})
  endif()
  list(TRANSFORM sources PREPEND ${folder}/)
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${batched})
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE anyverbs_nt)
endfunction()
