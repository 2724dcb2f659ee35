add_library(dapl_link STATIC link.cpp)
target_link_libraries(dapl_link PUBLIC dat2)
