// The dat.conf that `anyverbs run` gives to the distribution's DAPL.
#pragma once

#include <string>

namespace anyverbs::sysfs {

// An adapter for each device, and then the system's own entries.
std::string dat_conf();

}  // namespace anyverbs::sysfs
