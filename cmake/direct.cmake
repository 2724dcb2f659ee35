# The direct build. The installed package reads this file too.

# Sets `result` to ANYVERBS_DIRECT in its clean form: soft, netdirect or nothing.
function(anyverbs_direct_choice result)
  string(STRIP "${ANYVERBS_DIRECT}" device)
  string(TOLOWER "${device}" device)
  if(device MATCHES "^(off|no|false|0)$")
    set(device "")
  elseif(device STREQUAL "netdirect" AND NOT WIN32)
    message(FATAL_ERROR "ANYVERBS_DIRECT is netdirect, a device that only Windows has.")
  elseif(NOT device MATCHES "^(soft|netdirect|)$")
    message(FATAL_ERROR "ANYVERBS_DIRECT must be soft or netdirect, not \"${ANYVERBS_DIRECT}\".")
  endif()
  set(${result} "${device}" PARENT_SCOPE)
endfunction()

# Makes anyverbs::direct_soft, and on Windows anyverbs::direct_netdirect, on top of `verbs`.
# GLOBAL may follow.
function(anyverbs_add_direct_targets verbs)
  set(devices soft)
  if(WIN32)
    list(APPEND devices netdirect)
  endif()
  foreach(device IN LISTS devices)
    set(target anyverbs::direct_${device})
    add_library(${target} INTERFACE IMPORTED ${ARGN})
    target_compile_definitions(${target} INTERFACE ANYVERBS_DIRECT=${device})
    target_link_libraries(${target} INTERFACE ${verbs})
  endforeach()
endfunction()
