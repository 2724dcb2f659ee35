anyverbs_layer(kernel_driver FREESTANDING USES anyverbs_nt anyverbs_kernel_ndk anyverbs_kernel_wsk
  SOURCES driver.cpp host.cpp port_keeper.cpp relay_device.cpp relay_transport.cpp)

if(WIN32)
  anyverbs_for_kernel(anyverbs_nt_wire anyverbs_wire WITHOUT avx)
  # For Icrc::fill_and_seal_run, which no driver calls.
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/wire/icrc.cpp PROPERTIES
    COMPILE_OPTIONS -Wframe-larger-than=2048)
  anyverbs_for_kernel(anyverbs_nt_engine anyverbs_engine)
  anyverbs_for_kernel(anyverbs_nt_cm anyverbs_cm)
  anyverbs_driver(anyverbs SOURCES entry_windows.cpp
    USES anyverbs_nt_wire anyverbs_nt_engine anyverbs_nt_cm anyverbs_kernel_driver)
endif()
