add_library(winverbs_link STATIC link.cpp)
target_link_libraries(winverbs_link PUBLIC winverbs)
