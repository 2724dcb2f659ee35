# The licences of what is compiled into our binaries, from the packages that supplied it.
# `missing_notices` lists the variables that found none; CPack refuses to go on without them.
set(missing_notices "")

function(anyverbs_install_notice name debian_package)
  set(notice ANYVERBS_NOTICE_${name})
  find_file(${notice} copyright PATHS /usr/share/doc/${debian_package}
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The licence of ${name}")
  mark_as_advanced(${notice})
  if(${notice})
    file(REAL_PATH ${${notice}} file)
    install(FILES ${file} DESTINATION ${manual}/third-party RENAME ${name}.txt)
  else()
    set(missing_notices ${missing_notices} ${notice} PARENT_SCOPE)
  endif()
endfunction()

if(ANYVERBS_COMMAND)
  anyverbs_install_notice(CLI11 libcli11-dev)
  anyverbs_install_notice(fmt libfmt-dev)
  anyverbs_install_notice(nlohmann-json nlohmann-json3-dev)
endif()
if(TARGET anyverbs-check)
  anyverbs_install_notice(GoogleTest googletest)
endif()
if(WIN32)
  anyverbs_install_notice(MinGW-w64 mingw-w64-common)
  anyverbs_install_notice(GCC gcc-mingw-w64-base)
endif()
