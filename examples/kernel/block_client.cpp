// Writes blocks to the driver block_server, reads them back and compares.
//
//   block_client ADDRESS PORT [ROUNDS [FIRST_BLOCK]]
//
// Each round fills the same 16 blocks afresh by two requests, and fetches them by one.
#include <endian.h>

#include <algorithm>
#include <random>

#include "../endpoint.h"
#include "block_protocol.h"

namespace {

constexpr std::uint32_t kRoundBlocks = 16;
constexpr std::size_t kRoundBytes = std::size_t{kRoundBlocks} * kBlockBytes;
constexpr int kPatienceMs = 60'000;

class Disk {
 public:
  Disk(const char* host, const char* port) {
    server_.find_server(host, port);
    server_.create_queues(1);
    request_ = &server_.allocate(sizeof(BlockRequest));
    reply_ = &server_.allocate(sizeof(BlockReply));
    server_.connect(nullptr, 0);
  }

  Endpoint& server() { return server_; }

  // The blocks are in `buffer`, after `skipped` others.
  void ask(BlockOperation operation, std::uint32_t block, std::uint32_t count,
           const Endpoint::Buffer& buffer, std::size_t skipped = 0) {
    const std::uint8_t* const place = buffer.bytes.data() + skipped * kBlockBytes;
    const BlockRequest request{.operation = htobe32(operation),
                               .block = htobe32(block),
                               .count = htobe32(count),
                               .key = htobe32(buffer.mr->rkey),
                               .address = htobe64(reinterpret_cast<std::uintptr_t>(place))};
    std::memcpy(request_->bytes.data(), &request, sizeof request);
    std::ranges::fill(reply_->bytes, 0xFF);
    server_.post_receive(*reply_);
    server_.post_send(*request_);
    if (!server_.next_completion(kPatienceMs) || !server_.next_completion(kPatienceMs)) {
      throw std::runtime_error{"the server does not reply"};
    }

    BlockReply reply{};
    std::memcpy(&reply, reply_->bytes.data(), sizeof reply);
    const std::uint32_t status = be32toh(reply.status);
    if (status == kBlockOutOfRange) throw std::runtime_error{"the server has no such blocks"};
    if (status != kBlockDone) throw std::runtime_error{"the server refuses the request"};
  }

 private:
  Endpoint server_{RDMA_PS_TCP};
  Endpoint::Buffer* request_ = nullptr;
  Endpoint::Buffer* reply_ = nullptr;
};

void verify(Disk& disk, std::uint32_t rounds, std::uint32_t first) {
  auto& written = disk.server().allocate(kRoundBytes, IBV_ACCESS_REMOTE_READ);
  auto& fetched =
      disk.server().allocate(kRoundBytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  // Another seed for each run, so that what an earlier one left on the disk cannot pass.
  const std::uint32_t seed = std::random_device{}();
  std::mt19937 random{seed};

  for (std::uint32_t round = 0; round < rounds; ++round) {
    std::ranges::generate(written.bytes, [&] { return static_cast<std::uint8_t>(random()); });
    const std::uint32_t cut = 1 + round % (kRoundBlocks - 1);
    disk.ask(kBlockWrite, first, cut, written);
    disk.ask(kBlockWrite, first + cut, kRoundBlocks - cut, written, cut);
    disk.ask(kBlockRead, first, kRoundBlocks, fetched);
    const auto wrong = std::ranges::mismatch(written.bytes, fetched.bytes).in1;
    if (wrong != written.bytes.end()) {
      const auto block = first + (wrong - written.bytes.begin()) / kBlockBytes;
      throw std::runtime_error{"block " + std::to_string(block) + " is wrong in round " +
                               std::to_string(round) + ", with seed " + std::to_string(seed)};
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 5) {
    std::fputs("usage: block_client ADDRESS PORT [ROUNDS [FIRST_BLOCK]]\n", stderr);
    return 2;
  }
  const std::uint32_t rounds = argc > 3 ? parse_number(argv[3], 1, 100'000'000) : 10;
  const std::uint32_t first = argc > 4 ? parse_number(argv[4], 0, 1'000'000) : 0;
  Disk disk{argv[1], argv[2]};
  verify(disk, rounds, first);
  disk.server().disconnect();
  std::printf("verified %u blocks\n", rounds * kRoundBlocks);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "block_client: %s\n", error.what());
  return 1;
}
