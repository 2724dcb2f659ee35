anyverbs_winofed_dll(dat2 DESCRIPTION "uDAPL 2.0" EXPORTS EXPORT_DAT_SYMBOLS
  SOURCES adapter.cpp dispatcher.cpp endpoint.cpp endpoint_connection.cpp memory.cpp notifier.cpp
          object.cpp registry.cpp service_point.cpp shared_queue.cpp transfers.cpp
  USES anyverbs_datconf anyverbs_frontend_verbs)
