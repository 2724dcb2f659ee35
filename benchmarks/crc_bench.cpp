// What the ICRC costs per packet, beside the copy that a packet needs anyway.
#include <benchmark/benchmark.h>

#include <vector>

#include "wire/icrc.h"

namespace anyverbs::wire {
namespace {

constexpr IpAddress kAddress = IpAddress::v4({192, 0, 2, 1});
constexpr Envelope kEnvelope{{kAddress, kAddress}, 4791, 4791};

void packet_sizes(benchmark::internal::Benchmark* family) {
  family->Arg(24)->Arg(64)->Arg(1024)->Arg(4096);
}

std::vector<std::byte> input(const benchmark::State& state) {
  return std::vector(static_cast<std::size_t>(state.range(0)), std::byte{0x5A});
}

void report_bytes(benchmark::State& state) {
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

void copy(benchmark::State& state) {
  const std::vector<std::byte> from = input(state);
  std::vector<std::byte> to = from;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(std::memcpy(to.data(), from.data(), from.size()));
    benchmark::ClobberMemory();
  }
  report_bytes(state);
}

void crc32(benchmark::State& state, const CrcKernel* kernel) {
  if (kernel == nullptr) return state.SkipWithError("this CPU cannot run the kernel");
  const std::vector<std::byte> bytes = input(state);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(kernel->feed(~0U, {}, bytes));
  report_bytes(state);
}

void copy_and_crc32(benchmark::State& state) {
  const CrcKernel kernel = fastest_crc32_kernel();
  const std::vector<std::byte> from = input(state);
  std::vector<std::byte> to = from;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(kernel.feed_and_copy(~0U, {}, from, to.data()));
  }
  report_bytes(state);
}

void verify_icrc(benchmark::State& state, std::uint16_t real_id) {
  const Icrc icrc;
  std::vector<std::byte> datagram = input(state);
  const Bytes packet = Bytes{datagram}.first(datagram.size() - kIcrcBytes);
  store_little(&datagram[packet.size()], icrc.compute(kEnvelope, real_id, packet));
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(icrc.verify(kEnvelope, 0, datagram));
  }
  report_bytes(state);
}

BENCHMARK(copy)->Name("memcpy")->Apply(packet_sizes);
BENCHMARK_CAPTURE(crc32, table, crc32_table_kernel())->Apply(packet_sizes);
BENCHMARK_CAPTURE(crc32, pclmul, crc32_pclmul_kernel())->Apply(packet_sizes);
BENCHMARK_CAPTURE(crc32, avx2, crc32_avx2_kernel())->Apply(packet_sizes);
BENCHMARK_CAPTURE(crc32, avx512, crc32_avx512_kernel())->Apply(packet_sizes);
BENCHMARK_CAPTURE(crc32, aarch64, crc32_aarch64_kernel())->Apply(packet_sizes);
BENCHMARK(copy_and_crc32)->Apply(packet_sizes);
BENCHMARK_CAPTURE(verify_icrc, id_predicted, 0)->Apply(packet_sizes);
BENCHMARK_CAPTURE(verify_icrc, id_solved, 0x1234)->Apply(packet_sizes);

}  // namespace
}  // namespace anyverbs::wire
