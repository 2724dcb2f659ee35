anyverbs_layer(support USES anyverbs_base anyverbs_headers $<$<PLATFORM_ID:Windows>:ws2_32>
  SOURCES caller_errno_${ANYVERBS_OS}.cpp datagram_names.cpp device_choice.cpp failure.cpp
          faults.cpp host_${ANYVERBS_OS}.cpp log.cpp settings.cpp)
# An object of its own, which librdmacm can replace.
set_source_files_properties(caller_errno_windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(capture)
