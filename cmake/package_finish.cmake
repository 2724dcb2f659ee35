# CPack runs this on the staged files, before it packs them.
if(CPACK_ANYVERBS_MISSING_NOTICES)
  list(JOIN CPACK_ANYVERBS_MISSING_NOTICES ", " variables)
  message(FATAL_ERROR "A package must carry the licences of what is compiled into it. "
                      "Configure with each of these set to its file: ${variables}")
endif()
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(usr ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

# CPack's own call of dpkg-shlibdeps would take our libraries for rdma-core's, whose names they have.
find_program(shlibdeps dpkg-shlibdeps REQUIRED)
file(GLOB binaries ${usr}/lib/anyverbs/bin/* ${usr}/lib/anyverbs/lib/*.so*)
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
execute_process(
  COMMAND ${shlibdeps} -O --ignore-missing-info --warnings=0 -l${usr}/lib/anyverbs/lib
          -xlibibverbs1 -xlibrdmacm1 ${binaries}
  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY}
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE remarks RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "dpkg-shlibdeps failed:\n${remarks}")
endif()
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS ${found})

# The rest is what Debian's policy asks for.
set(manual ${usr}/share/doc/anyverbs)
file(COPY_FILE ${manual}/LICENSE ${manual}/copyright)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${manual}/changelog
  "anyverbs (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Version ${CPACK_PACKAGE_VERSION}.\n\n"
  " -- ${CPACK_DEBIAN_PACKAGE_MAINTAINER}  ${now}\n")
file(CHMOD ${manual}/changelog PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(GLOB pages ${usr}/share/man/man1/*)
execute_process(COMMAND gzip -9n ${manual}/changelog ${pages} COMMAND_ERROR_IS_FATAL ANY)
# Not by file(INSTALL), which would put CPack's DESTDIR before the path again.
file(COPY ${CMAKE_CURRENT_LIST_DIR}/package.lintian-overrides
     DESTINATION ${usr}/share/lintian/overrides NO_SOURCE_PERMISSIONS)
file(RENAME ${usr}/share/lintian/overrides/package.lintian-overrides
            ${usr}/share/lintian/overrides/anyverbs)
