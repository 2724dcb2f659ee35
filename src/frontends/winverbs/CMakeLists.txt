anyverbs_winofed_dll(winverbs DESCRIPTION "WinVerbs" EXPORTS EXPORT_WV_SYMBOLS
  SOURCES completion_queue.cpp connect_endpoint.cpp datagram_endpoint.cpp device.cpp domain.cpp
          endpoint.cpp object.cpp provider.cpp queue_pair.cpp requests.cpp shared_queue.cpp
  USES anyverbs_frontend_verbs)
