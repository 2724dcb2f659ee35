anyverbs_winofed_dll(complib DESCRIPTION "Component library" EXPORTS EXPORT_CL_SYMBOLS
  SOURCES basics.cpp lists.cpp threads.cpp timers.cpp)
# Its inline calls are exported too.
set_target_properties(complib PROPERTIES VISIBILITY_INLINES_HIDDEN OFF)
