add_library(ibverbs SHARED
  addresses.cpp cards_only.cpp completions.cpp devices.cpp direct_build.cpp extensions.cpp
  library.cpp listing.cpp memory.cpp names.cpp queries.cpp queues.cpp rates.cpp)
anyverbs_add_direct_targets(ibverbs GLOBAL)
# For programs. Libraries of ours serve every device, and link to ibverbs itself.
anyverbs_direct_choice(device)
if(device)
  add_library(anyverbs::verbs ALIAS anyverbs::direct_${device})
else()
  add_library(anyverbs::verbs ALIAS ibverbs)
endif()
target_link_libraries(ibverbs
  PUBLIC anyverbs_headers
  PRIVATE anyverbs_devices anyverbs_netdirect anyverbs_private anyverbs_soft anyverbs_support
          anyverbs_system)

include(${ANYVERBS_OS}.cmake)
