include(microsoft_modules.cmake)

function(add_abi_check name file marks)
  add_test(NAME abi.${name}
    COMMAND ${PYTEST} -p no:cacheprovider -m ${marks} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(abi.${name} PROPERTIES ENVIRONMENT OUR_BUILD=${PROJECT_BINARY_DIR})
endfunction()

foreach(check dlls headers winofed)
  add_abi_check(${check} ${check}_test.py "not full")
endforeach()
add_abi_check(winofed.full winofed_test.py full)
set_tests_properties(abi.winofed.full PROPERTIES LABELS full)

# One program for each way to have a C runtime. Its exit status is the line that went wrong.
# The second file shows that each may have verbs.h's start-up hook, which GCC's C does not merge.
add_executable(caller_msvcrt caller.c second_unit.c)
target_link_libraries(caller_msvcrt PRIVATE rdmacm)
add_test(NAME abi.caller_msvcrt COMMAND caller_msvcrt)

add_executable(exit_order_test exit_order_test.c)
target_link_libraries(exit_order_test PRIVATE rdmacm)
add_test(NAME abi.exit_order COMMAND exit_order_test)

add_microsoft_module(caller_ucrtbase.exe RUNTIME ucrtbase SOURCES caller.c)
add_microsoft_module(caller_static.exe SOURCES caller.c)
foreach(runtime ucrtbase static)
  add_test(NAME abi.caller_${runtime} COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR}
    ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/caller_${runtime}.exe)
endforeach()

add_microsoft_module(nd_caller.exe RUNTIME ucrtbase SOURCES nd_caller.cc nd_tables.c)
add_test(NAME abi.nd_caller
  COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/nd_caller.exe)

# The same as plug-ins. Only Visual Studio has the debug runtime, so that is a stand-in too.
add_microsoft_module(ucrtbased.dll EXPORT _errno)
add_microsoft_module(caller_ucrtbase.dll RUNTIME ucrtbase SOURCES caller.c EXPORT main)
add_microsoft_module(caller_ucrtbased.dll RUNTIME ucrtbased SOURCES caller.c EXPORT main)
# The second file shows that a module announces its runtime once, in whichever language.
add_microsoft_module(caller_static.dll SOURCES caller.c second_unit.cc EXPORT main)

add_executable(windows_api_test runtimes_test.cpp waiting_test.cpp)
target_link_libraries(windows_api_test PRIVATE rdmacm GTest::gtest_main)
add_test(NAME abi.windows_api COMMAND windows_api_test --gtest_brief=1)

add_executable(loading_test loading_test.cpp)
target_link_libraries(loading_test PRIVATE anyverbs_headers ws2_32 GTest::gtest_main)
target_compile_definitions(loading_test PRIVATE ANYVERBS_NO_STARTUP_HOOK)
add_dependencies(loading_test rdmacm)
add_test(NAME abi.loading COMMAND loading_test --gtest_brief=1)

# Optimising the expectations would take far longer than running them.
target_compile_options(windows_api_test PRIVATE -O0)
target_compile_options(loading_test PRIVATE -O0)
