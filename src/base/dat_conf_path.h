#pragma once

namespace anyverbs {

// On Linux `anyverbs run` points DAPL here, and libanyverbs-sysfs.so makes the file up when it is
// opened.
inline constexpr const char* kDatConfPath = "/dev/infiniband/dat.conf";

}  // namespace anyverbs
