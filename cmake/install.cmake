# What `cmake --install` lays out; docs/install.md lists it. The whole of it can be moved.
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(generated ${PROJECT_BINARY_DIR}/package)
set(manual share/doc/anyverbs)

# Each sets `home`: the folder, under the prefix, whose bin, lib and include hold the product.
include(${CMAKE_CURRENT_LIST_DIR}/install_${ANYVERBS_OS}.cmake)
install(DIRECTORY include DESTINATION ${home} FILES_MATCHING PATTERN *.h
        PATTERN kernel EXCLUDE PATTERN winofed EXCLUDE)
if(TARGET anyverbs-check)
  install(TARGETS anyverbs-conformance anyverbs-rdmacm-tests DESTINATION ${home}/bin)
endif()

configure_file(cmake/package_config.cmake.in ${generated}/AnyVerbsConfig.cmake @ONLY)
write_basic_package_version_file(${generated}/AnyVerbsConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${generated}/AnyVerbsConfig.cmake ${generated}/AnyVerbsConfigVersion.cmake
              cmake/direct.cmake
        DESTINATION lib/cmake/AnyVerbs)
install(FILES src/posix/posix.cmake DESTINATION share/anyverbs/posix)

function(anyverbs_install_pkg_config folder name version libraries)
  file(RELATIVE_PATH to_home /${folder} /${home})
  string(REGEX REPLACE "/\\.?$" "" to_home ${to_home})
  if(NOT WIN32)
    string(PREPEND libraries "-Wl,-rpath,\${libdir} ")
  elseif(libraries MATCHES rdmacm)
    string(APPEND libraries " -lws2_32")
  endif()
  configure_file(cmake/package.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${folder})
endfunction()

anyverbs_install_pkg_config(lib/pkgconfig anyverbs-verbs ${PROJECT_VERSION} -libverbs)
anyverbs_install_pkg_config(lib/pkgconfig anyverbs-rdmacm ${PROJECT_VERSION} "-lrdmacm -libverbs")
# For unchanged projects: the names and versions of the rdma-core that tests/abi compares us with.
anyverbs_install_pkg_config(${home}/lib/pkgconfig libibverbs 1.14.44.0 -libverbs)
anyverbs_install_pkg_config(${home}/lib/pkgconfig librdmacm 1.3.44.0 "-lrdmacm -libverbs")

install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION ${manual})
install(DIRECTORY docs examples DESTINATION ${manual} PATTERN anyverbs.1 EXCLUDE)
include(${CMAKE_CURRENT_LIST_DIR}/install_notices.cmake)
