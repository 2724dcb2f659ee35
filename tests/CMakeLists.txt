if(WIN32)
  include(googletest.cmake)
  if(CMAKE_CROSSCOMPILING)
    set(CMAKE_CROSSCOMPILING_EMULATOR ${PROJECT_SOURCE_DIR}/scripts/wine)
  endif()
  # What starts a program on our libraries. Here they are found beside it.
  set(ON_ANYVERBS ${CMAKE_CROSSCOMPILING_EMULATOR})
  set(suites
    abi
    cli
    conformance
    nd
    netdirect
    posix
    programs/peers
    rdmacm
    soft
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
  set(suites abi cli conformance sim soft unit cm rdmacm posix)
endif()

foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()
