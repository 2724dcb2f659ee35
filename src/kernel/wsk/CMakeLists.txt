anyverbs_layer(kernel_wsk FREESTANDING USES anyverbs_nt anyverbs_kernel_ndk
  SOURCES address_watch.cpp client.cpp receiver.cpp sender.cpp sockets.cpp)
