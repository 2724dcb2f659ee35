# Our names are rdma-core's, so they stay off the paths of compilers, pkg-config and the loader.
set(home lib/anyverbs)

set(built ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS ibverbs rdmacm LIBRARY DESTINATION ${home}/lib)
install(FILES ${built}/libanyverbs-verbs.so ${built}/libanyverbs-rdmacm.so DESTINATION ${home}/lib)
install(DIRECTORY ${built}/anyverbs DESTINATION ${home}/lib PATTERN none EXCLUDE)
install(TARGETS anyverbs_next LIBRARY DESTINATION ${home}/lib/anyverbs/none)

if(ANYVERBS_COMMAND)
  install(TARGETS anyverbs_preload anyverbs_sysfs LIBRARY DESTINATION ${home}/lib)
  install(TARGETS anyverbs RUNTIME DESTINATION ${home}/bin)
  # Its run path also names the build folder, where anyone might later put a library.
  install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${home}/bin/anyverbs\"
                     NEW_RPATH \"$ORIGIN/../lib\")")

  file(MAKE_DIRECTORY ${generated})
  file(CREATE_LINK ../${home}/bin/anyverbs ${generated}/anyverbs SYMBOLIC)
  install(FILES ${generated}/anyverbs DESTINATION bin)
  install(FILES docs/anyverbs.1 DESTINATION share/man/man1)
endif()
