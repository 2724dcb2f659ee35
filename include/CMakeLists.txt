add_library(anyverbs_headers INTERFACE)
if(PROJECT_IS_TOP_LEVEL)
  target_include_directories(anyverbs_headers INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
else()
  # As the installed package's are, so that another project's warnings pass over them.
  target_include_directories(anyverbs_headers SYSTEM INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
endif()
