if(WIN32)
  anyverbs_layer(launch SOURCES launch_windows.cpp process_windows.cpp system_windows.cpp
                        USES ws2_32)
else()
  anyverbs_layer(launch SOURCES launch_linux.cpp loader_linux.cpp system_linux.cpp
                        USES anyverbs_base ${CMAKE_DL_LIBS})
endif()
