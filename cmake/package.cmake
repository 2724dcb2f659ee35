# What `cmake --install` lays out: libraries, headers, and the package for find_package(AnyVerbs).
include(CMakePackageConfigHelpers)

if(WIN32)
  set(home .)
  install(TARGETS anyverbs ibverbs rdmacm RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
  if(ANYVERBS_DLLTOOL)
    install(FILES $<TARGET_PROPERTY:ibverbs,ANYVERBS_MSVC_IMPORT_LIBRARY>
                  $<TARGET_PROPERTY:rdmacm,ANYVERBS_MSVC_IMPORT_LIBRARY> DESTINATION lib)
  endif()
else()
  # Our names are rdma-core's, so they stay off the compiler's and the loader's own paths.
  set(home lib/anyverbs)
  install(TARGETS ibverbs rdmacm LIBRARY DESTINATION ${home}/lib)
  install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/anyverbs DESTINATION ${home}/lib)
endif()

install(DIRECTORY include DESTINATION ${home} FILES_MATCHING PATTERN *.h)
install(DIRECTORY src/posix DESTINATION share/anyverbs
        FILES_MATCHING PATTERN *.c PATTERN *.h PATTERN *.cmake)
install(FILES LICENSE DESTINATION share/anyverbs)

set(package ${PROJECT_BINARY_DIR}/package)
configure_file(cmake/package_config.cmake.in ${package}/AnyVerbsConfig.cmake @ONLY)
write_basic_package_version_file(${package}/AnyVerbsConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES cmake/direct.cmake DESTINATION lib/cmake/AnyVerbs)
install(DIRECTORY ${package}/ DESTINATION lib/cmake/AnyVerbs)
