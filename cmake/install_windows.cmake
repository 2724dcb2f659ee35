set(home .)

# These headers have rdma-core's names, and Linux may be the system that they are installed on.
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" REALPATH)
  set(headers "$ENV{DESTDIR}${prefix}/include")
  if(prefix MATCHES "^(/|/usr|/usr/local)$" OR
     (EXISTS "${headers}/infiniband" AND NOT EXISTS "${headers}/anyverbs"))
    message(FATAL_ERROR "In ${prefix}, the Windows SDK would hide or replace rdma-core's headers. "
                        "Give it a folder of its own with --prefix.")
  endif()
]])

function(anyverbs_install_dlls)
  install(TARGETS ${ARGN} RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
  if(ANYVERBS_DLLTOOL)
    foreach(target IN LISTS ARGN)
      install(FILES $<TARGET_PROPERTY:${target},ANYVERBS_MSVC_IMPORT_LIBRARY> DESTINATION lib)
    endforeach()
  endif()
endfunction()

anyverbs_install_dlls(ibverbs rdmacm)
install(DIRECTORY src/posix DESTINATION share/anyverbs FILES_MATCHING PATTERN *.c PATTERN *.h)

if(ANYVERBS_COMMAND)
  install(TARGETS anyverbs anyverbs_nd anyverbs_run DESTINATION bin)
  anyverbs_install_dlls(complib dat2 ibal winverbs)
  install(DIRECTORY include/winofed DESTINATION include FILES_MATCHING PATTERN *.h)
endif()
if(TARGET anyverbs-check)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/anyverbs-conformance-netdirect.txt
                ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/anyverbs-rdmacm-tests-netdirect.txt
          DESTINATION bin)
endif()
if(TARGET anyverbs_sys)
  install(TARGETS anyverbs_sys DESTINATION bin)
  install(DIRECTORY include/kernel DESTINATION include)
  install(FILES src/kernel/open/open_ndk.c src/kernel/intrinsics.c
          DESTINATION share/anyverbs/kernel)
endif()
