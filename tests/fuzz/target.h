// What each fuzzer defines, and entry.cpp hands to libFuzzer.
#pragma once

#include <cstddef>
#include <span>

#include "../sim/random.h"
#include "../sim/require.h"

namespace anyverbs::fuzz {

using sim::Data;
using sim::Random;
using sim::require;

// Throws, or trips a sanitizer, if the input breaks a promise.
void run(std::span<const std::byte> input);

// Makes a change that respects the input's form, or a new input. There is no other seed corpus.
void vary(Data& input, Random& random);

// Set by --trace.
extern bool tracing;

}  // namespace anyverbs::fuzz
