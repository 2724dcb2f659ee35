# What tests/programs/test_stress.py kills, stops, floods and soaks.
add_executable(stress-node connection.cpp node.cpp)
target_link_libraries(stress-node PRIVATE anyverbs::rdmacm)
set_target_properties(stress-node PROPERTIES UNITY_BUILD ON)
