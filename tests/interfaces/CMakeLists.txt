add_library(interface_links STATIC interfaces.cpp nd_link.cpp verbs_link.cpp)
target_include_directories(interface_links PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/include/networkdirect)
target_link_libraries(interface_links PRIVATE dapl_link ibal_link rdmacm winverbs_link PUBLIC ws2_32)
add_dependencies(interface_links anyverbs_nd)
set_target_properties(interface_links PROPERTIES UNITY_BUILD ON)

add_interface_tests(interfaces SOURCES link_test.cpp USES interface_links)

add_executable(interface_peer peer.cpp)
target_link_libraries(interface_peer PRIVATE interface_links)
