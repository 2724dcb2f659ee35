# Kernel code. For Windows it is compiled against MinGW's driver headers; on Linux, for the tests
# alone, against the stand-in kernel's.
if(WIN32)
  find_path(ANYVERBS_DDK ntddk.h HINTS ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} PATH_SUFFIXES ddk
            DOC "The folder of MinGW's driver headers")
  if(NOT PROJECT_IS_TOP_LEVEL OR NOT ANYVERBS_DDK)
    return()
  endif()
elseif(NOT ANYVERBS_TESTS OR CMAKE_CROSSCOMPILING)
  return()
endif()

set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)

add_library(anyverbs_nt INTERFACE)
target_include_directories(anyverbs_nt INTERFACE ${PROJECT_SOURCE_DIR}/include/kernel)
if(WIN32)
  include(${PROJECT_SOURCE_DIR}/cmake/kernel.cmake)
  target_include_directories(anyverbs_nt SYSTEM INTERFACE ${ANYVERBS_DDK})
  # <ntddk.h> defines these two, and so would MinGW's intrinsics.
  target_compile_definitions(anyverbs_nt INTERFACE
    __INTRINSIC_DEFINED_InterlockedBitTestAndSet __INTRINSIC_DEFINED_InterlockedBitTestAndReset)
  target_compile_options(anyverbs_nt INTERFACE
    # A kernel stack has 24 KiB for every driver on it. Unoptimised frames are too large.
    -O2 -Werror=frame-larger-than=1024 -fno-lto -fno-stack-protector
    # Windows saves a driver's SSE registers, and no wider ones.
    -mno-avx
    $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -fno-threadsafe-statics>)

  # What every driver links last.
  add_library(anyverbs_nt_imports STATIC intrinsics.c)
  target_link_libraries(anyverbs_nt_imports PUBLIC anyverbs_nt ntoskrnl hal netio ksecdd gcc)
else()
  target_include_directories(anyverbs_nt INTERFACE ${PROJECT_SOURCE_DIR}/tests/kernel/standin)
endif()

foreach(folder ndk wsk driver open)
  add_subdirectory(${folder})
endforeach()
