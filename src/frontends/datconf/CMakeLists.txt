anyverbs_layer(datconf USES anyverbs_support SOURCES entries.cpp)
