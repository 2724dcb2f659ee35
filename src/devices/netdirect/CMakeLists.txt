if(NOT WIN32)
  anyverbs_layer(netdirect USES anyverbs_devices SOURCES none.cpp)
  return()
endif()

anyverbs_layer(netdirect USES anyverbs_catalog anyverbs_device_parts anyverbs_private
  SOURCES adapter.cpp connection.cpp connector.cpp context.cpp context_memory.cpp
          context_queues.cpp cq.cpp data_path.cpp description.cpp extended_poll.cpp extension.cpp
          keys.cpp listener.cpp listing.cpp providers.cpp qp.cpp qp_posting.cpp region.cpp
          rendezvous.cpp srq.cpp status.cpp switchboard.cpp table.cpp worker.cpp)
