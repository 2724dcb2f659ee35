#include <algorithm>
#include <cstdint>
#include <string_view>

#include "target.h"

namespace fuzz = anyverbs::fuzz;

bool fuzz::tracing = false;

extern "C" {

std::size_t LLVMFuzzerMutate(std::byte* data, std::size_t size, std::size_t max_size);

// libFuzzer leaves alone the options that start with two dashes.
[[gnu::visibility("default")]] int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  fuzz::tracing = std::count(*arguments, *arguments + *count, std::string_view{"--trace"}) != 0;
  return 0;
}

int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  fuzz::run({data, size});
  return 0;
}

[[gnu::visibility("default")]] std::size_t LLVMFuzzerCustomMutator(std::byte* data,
                                                                   std::size_t size,
                                                                   std::size_t max_size,
                                                                   unsigned seed) {
  fuzz::Random random{seed};
  if (random.percent(50)) return LLVMFuzzerMutate(data, size, max_size);
  fuzz::Data input(data, data + size);
  fuzz::vary(input, random);
  return std::copy_n(input.begin(), std::min(input.size(), max_size), data) - data;
}
}
