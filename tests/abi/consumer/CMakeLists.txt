# A project of a user's, which knows only the installed package.
cmake_minimum_required(VERSION 3.21)
project(Consumer LANGUAGES C)

find_package(AnyVerbs 0.1 REQUIRED)
find_package(AnyVerbs REQUIRED COMPONENTS verbs rdmacm posix command)  # As a subproject would, again.

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE anyverbs::rdmacm)
add_custom_target(devices COMMAND anyverbs::command devices VERBATIM)

if(STAND_IN_STARTUP)
  # The stand-ins for Visual Studio's C library are too few for anyverbs::posix.
  target_sources(consumer PRIVATE ${STAND_IN_STARTUP})
else()
  target_sources(consumer PRIVATE with_posix.c)
  target_link_libraries(consumer PRIVATE anyverbs::posix)
endif()

if(WIN32)
  find_package(AnyVerbs REQUIRED COMPONENTS dat2 winverbs ibal complib)
  add_executable(winofed EXCLUDE_FROM_ALL winofed.c)
  target_link_libraries(winofed PRIVATE anyverbs::dat2 anyverbs::winverbs anyverbs::ibal)

  foreach(program consumer winofed)
    add_custom_command(TARGET ${program} POST_BUILD COMMAND_EXPAND_LISTS VERBATIM
      COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_RUNTIME_DLLS:${program}> ${PROJECT_BINARY_DIR})
  endforeach()
endif()
