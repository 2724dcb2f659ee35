anyverbs_winofed_dll(ibal DESCRIPTION "InfiniBand access layer" EXPORTS EXPORT_AL_SYMBOLS
  SOURCES adapter.cpp conversation.cpp conversation_calls.cpp conversation_news.cpp listen.cpp
          memory.cpp multicast.cpp names.cpp object.cpp pair.cpp paths.cpp pnp.cpp posting.cpp
          queue.cpp records.cpp service_id.cpp shared_queue.cpp unsupported.cpp vector.cpp
  USES anyverbs_frontend_verbs)
# Its inline calls are exported too.
set_target_properties(ibal PROPERTIES VISIBILITY_INLINES_HIDDEN OFF)
