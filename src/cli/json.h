// What --json prints. One file makes all of it, because the JSON library is slow to compile.
#pragma once

#include <string>
#include <vector>

#include "inventory.h"
#include "perf/results.h"
#include "stat/report.h"

namespace anyverbs::cli {

std::string to_json(const std::vector<DeviceInfo>& devices);
std::string to_json(const perf::Run& run);
// On one line.
std::string to_json(const stat::Report& report);

}  // namespace anyverbs::cli
