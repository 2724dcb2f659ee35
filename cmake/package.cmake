# What CPack makes of an installation: a .deb and a tarball, or for Windows a zip.
string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} system)
set(CPACK_PACKAGE_NAME anyverbs)
set(CPACK_PACKAGE_FILE_NAME anyverbs-${PROJECT_VERSION}-${system})
set(CPACK_PACKAGE_VENDOR ${PROJECT_NAME})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/package_finish.cmake)
set(CPACK_ANYVERBS_MISSING_NOTICES ${missing_notices})

if(WIN32)
  set(CPACK_GENERATOR ZIP)
elseif(CMAKE_CROSSCOMPILING)
  set(CPACK_GENERATOR TGZ)  # dpkg-shlibdeps knows only this machine's libraries.
else()
  set(CPACK_GENERATOR DEB TGZ)
endif()

# The project has no address, and the field needs one. This domain is reserved.
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${PROJECT_NAME} <anyverbs@example.org>"
    CACHE STRING "Whom the .deb names as its maintainer")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION [[
AnyVerbs runs unchanged verbs and rdmacm programs through shared memory on one
host, and between hosts as RoCEv2. This package holds the anyverbs command, the
libraries and their headers. They lie apart from rdma-core's, which they
neither need nor replace.]])

# CPack's own list for a source package would take in the build folders.
set(CPACK_SOURCE_IGNORE_FILES /\\.git /build/)
include(CPack)
