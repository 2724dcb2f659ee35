# `anyverbs run` preloads this, to show soft devices in /sys/class/infiniband and /dev/infiniband.
add_library(anyverbs_sysfs SHARED
  attributes.cpp dat_conf.cpp descriptors_linux.cpp libc_folders_linux.cpp libc_open_linux.cpp
  libc_status_linux.cpp lookup_linux.cpp stream_linux.cpp)
target_link_libraries(anyverbs_sysfs PRIVATE anyverbs_datconf ibverbs)
anyverbs_preloaded(anyverbs_sysfs anyverbs-sysfs)
