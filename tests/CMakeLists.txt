if(WIN32)
  include(googletest.cmake)
  if(CMAKE_CROSSCOMPILING)
    set(CMAKE_CROSSCOMPILING_EMULATOR ${PROJECT_SOURCE_DIR}/scripts/wine)
  endif()
  # What starts a program on our libraries. Here they are found beside it.
  set(ON_ANYVERBS ${CMAKE_CROSSCOMPILING_EMULATOR})
  include(interfaces/runs.cmake)
  set(suites
    abi
    cli
    conformance
    dapl
    ibal
    interfaces
    kernel/driver/windows
    nd
    netdirect
    posix
    programs/peers
    rdmacm
    sockets
    soft
    winverbs
  )
elseif(CMAKE_CROSSCOMPILING)
  # For another CPU, under qemu-user: the suites that need no other library or program of its kind.
  include(googletest.cmake)
  set(ON_ANYVERBS
    ${CMAKE_CROSSCOMPILING_EMULATOR} -E LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  set(suites conformance soft unit)
else()
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
  set(ON_ANYVERBS anyverbs run)
  set(suites abi cli conformance sim soft unit cm rdmacm sockets posix fuzz stress kernel)
endif()

# Takes out of the GoogleTest filter in `variable` what this build's sanitizer or emulator cannot run.
function(leave_out_unsupported variable)
  # In these the child of a process that has threads starts one, which both tools abort on.
  set(left_out
    AnyLink.AForkedChildStartsAfresh*
    AnyLink.AnotherUsersProcessConnects
    AnyLink.AStoppedPeerDelaysNoOtherQueuePair
    AnyLink.BatchedSendsLeave*
    AnyLinkFork.TheChildStartsAfresh*
    AnyLinkMulticast.GoesOnWhenAMemberIsKilled
    AnyLinkMulticast.ReachesEachProcessOnce*
    LocalRelay.*
    PortSpace.BorrowedIdsAreDistinct*
    Relay.A*
    Relay.Repeats*
    Relay.TheDriverAnd*
    Relay.TheDriverConnects*
  )
  if(ANYVERBS_SANITIZE MATCHES thread)
    # ThreadSanitizer holds a lock during an atomic, and a jump out of a fault leaves it held.
    list(APPEND left_out AnyLinkUnmapped.TargetOfAnAtomic)
  elseif(CMAKE_CROSSCOMPILING_EMULATOR AND NOT WIN32)
    list(APPEND left_out *Multicast.*)  # qemu-user does not have MCAST_JOIN_GROUP.
  else()
    return()
  endif()
  list(JOIN left_out : left_out)
  set(${variable} ${${variable}}-${left_out} PARENT_SCOPE)
endfunction()

foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()
