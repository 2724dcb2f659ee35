// What a doctor finds out by probing another's host.
#pragma once

#include <chrono>
#include <string>

#include "findings.h"
#include "sightings.h"

namespace anyverbs::cli::doctor {

// `patience` is for the peer's first answer.
void check_path(const std::string& peer, std::chrono::nanoseconds patience, Sightings& sightings,
                Findings& findings);

}  // namespace anyverbs::cli::doctor
