add_library(dapl_link STATIC link.cpp)
target_link_libraries(dapl_link PUBLIC dat2)

add_interface_tests(dapl USES dat2
  SOURCES connections_test.cpp events_test.cpp fixture.cpp objects_test.cpp registry_test.cpp
          service_points_test.cpp transfers_test.cpp)

# tests/programs/test_windows_dapl.py builds it for Linux too.
add_executable(dapl_peer peer.c)
target_link_libraries(dapl_peer PRIVATE dat2)
