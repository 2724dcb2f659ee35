anyverbs_layer(engine FREESTANDING USES anyverbs_wire
  SOURCES completion_queue.cpp engine.cpp qp_attributes.cpp queue_pair.cpp receive_queue.cpp
          regions.cpp requester_responses.cpp requester_shortcuts.cpp requester_transmit.cpp
          responder_replies.cpp responder_requests.cpp send_queue.cpp timers.cpp
          batches.cpp congestion_notices.cpp loans.cpp memory_windows.cpp plain_sends.cpp
          tail_loss.cpp)
