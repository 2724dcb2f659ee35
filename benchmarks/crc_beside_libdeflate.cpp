// Prints the Gbit/s of our fastest CRC kernel and then of libdeflate's, measured in alternate
// slices.
#include <libdeflate.h>

#include <charconv>

#include "common/process.h"
#include "common/timing.h"
#include "wire/crc32.h"

int main(int argc, char** argv) {
  using namespace anyverbs::bench;
  std::size_t size = 0;
  if (argc == 2) std::from_chars(argv[1], argv[1] + std::strlen(argv[1]), size);
  if (size == 0) {
    std::fputs("usage: crc-beside-libdeflate BYTES\n", stderr);
    return 2;
  }

  pin_to_core(0);
  std::vector<std::byte> bytes(size);
  for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<std::byte>(at * 31 >> 3);
  const anyverbs::wire::CrcKernel kernel = anyverbs::wire::fastest_crc32_kernel();
  const auto ours = [&] { return ~kernel.feed(~0U, {}, bytes); };
  const auto theirs = [&] { return libdeflate_crc32(0, bytes.data(), size); };
  require(ours() == theirs(), "agreeing with libdeflate");

  const auto slice = [&](auto crc) {
    const double seconds = seconds_per_step(0.005, 1000, [&] {
      asm volatile("" : : "r"(crc()) : "memory");
    });
    return static_cast<double>(size) * 8 / seconds / 1e9;
  };
  std::array<std::vector<double>, 2> figures;
  for (int round = 0; round < 15; ++round) {
    figures[0].push_back(slice(ours));
    figures[1].push_back(slice(theirs));
  }
  std::printf("%g\n%g\n", median(figures[0]), median(figures[1]));
}
