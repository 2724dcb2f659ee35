anyverbs_layer(kernel_ndk FREESTANDING USES anyverbs_nt anyverbs_cm
  SOURCES adapter.cpp completion_queue.cpp connector.cpp connector_events.cpp domain.cpp
          endpoint.cpp host.cpp links.cpp listener.cpp memory.cpp object.cpp observer.cpp pages.cpp
          ports.cpp queue_pair.cpp randomness.cpp shared_queue.cpp)
