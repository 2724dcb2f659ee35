anyverbs_layer(capture USES anyverbs_os SOURCES file.cpp)
