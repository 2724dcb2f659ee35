# CPack runs this on the staged files, before it packs them.
if(CPACK_ANYVERBS_MISSING_NOTICES)
  list(JOIN CPACK_ANYVERBS_MISSING_NOTICES ", " variables)
  message(FATAL_ERROR "A package must carry the licences of what is compiled into it. "
                      "Configure with each of these set to its file: ${variables}")
endif()
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

# Without it, CPack would make a package that depends on nothing.
find_program(shlibdeps dpkg-shlibdeps REQUIRED)
set(usr ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
# The suites of `anyverbs check` have no run path, and would be taken to need rdma-core.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${usr}/lib/anyverbs/lib)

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
file(INSTALL ${CMAKE_CURRENT_LIST_DIR}/package.lintian-overrides
     DESTINATION ${usr}/share/lintian/overrides RENAME anyverbs TYPE FILE
     MESSAGE_NEVER)
