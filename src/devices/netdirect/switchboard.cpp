#include "netdirect/switchboard.h"

#include <algorithm>
#include <bit>

#include "netdirect/adapter.h"
#include "netdirect/rendezvous.h"

namespace anyverbs::netdirect {

Result<Switchboard::Block*> Switchboard::block_with_room() {
  for (Block& block : blocks_) {
    if (block.used < kBlockSize) return &block;
  }
  if (blocks_.size() == kBlocks) return Error{Errc::kNoMemory, "the device has max_qp already"};
  const Result<os::SocketAddress> address = adapter_.description().any_address();
  if (!address) return address.error();
  Result<std::unique_ptr<Listener>> listener = Listener::bind(adapter_, *address);
  if (!listener) return listener.error();
  Block block;
  block.listeners.push_back(std::move(*listener));
  return &blocks_.emplace_back(std::move(block));
}

Result<Tag> Switchboard::add(Qp& qp) {
  const Result<Block*> found = block_with_room();
  if (!found) return found.error();
  Block& block = **found;
  do {
    block.last = (block.last + 1) % kBlockSize;
  } while (block.qps[block.last] != nullptr);
  block.qps[block.last] = &qp;
  ++block.used;
  return Tag{.slot = static_cast<std::uint16_t>((&block - blocks_.data()) << 8 | block.last),
             .number = static_cast<std::uint32_t>(block.port() << 8 | block.last)};
}

void Switchboard::remove(Tag tag) {
  netdirect::publish(tags_[tag.slot], 0);
  Block& block = blocks_[tag.slot >> 8];
  block.qps[tag.slot & 0xFF] = nullptr;
  --block.used;
}

Qp* Switchboard::with_context(const void* context) const {
  if (context == nullptr || !_anyverbs_nd_is_current(tags(), to_number(context))) return nullptr;
  const std::uint16_t slot = std::bit_cast<Tag>(context).slot;
  return blocks_[slot >> 8].qps[slot & 0xFF];
}

Qp* Switchboard::with_number(std::uint32_t number) const {
  const auto block = std::ranges::find(blocks_, number >> 8, &Block::port);
  const std::uint32_t index = number & 0xFF;
  return block != blocks_.end() && index < kBlockSize ? block->qps[index] : nullptr;
}

Status Switchboard::listen(Tag tag, const os::SocketAddress& address) {
  Block& block = blocks_[tag.slot >> 8];
  const IpAddress local = address.address();
  auto listener = std::ranges::find(block.listeners, local,
                                    [](const auto& one) { return one->address().address(); });
  if (listener == block.listeners.end()) {
    Result<std::unique_ptr<Listener>> bound =
        Listener::bind(adapter_, beside(address, local, block.port()));
    if (!bound) return bound.error();
    listener = block.listeners.insert(listener, std::move(*bound));
  }
  return (*listener)->listen(kBlockSize, [this, local](std::unique_ptr<Connector> request) {
    Rendezvous::on_request(*this, local, std::move(request));
  });
}

}  // namespace anyverbs::netdirect
