anyverbs_winofed_dll(complib DESCRIPTION "Component library" EXPORTS EXPORT_CL_SYMBOLS
  SOURCES basics.cpp lists.cpp threads.cpp timers.cpp)
