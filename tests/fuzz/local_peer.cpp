#include "local_peer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <iostream>

#include "mock_system.h"

namespace anyverbs::fuzz {
namespace {

using namespace soft::local;

constexpr std::uint32_t kMappedKey = 0x1111'1100;
constexpr std::uint32_t kCopiedKey = 0x2222'2200;
constexpr std::uint64_t kRegionStart = 0x7000'0000;
constexpr std::uint32_t kRegionBytes = 64 * 1024;
constexpr std::uint32_t kSegmentId = 1;

template <class T>
std::span<std::byte> bytes_of(T& field) {
  return {reinterpret_cast<std::byte*>(&field), sizeof field};
}

os::Handle memory_file(std::size_t bytes, int seals) {
  const int file = memfd_create("fuzz", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  require(ftruncate(file, static_cast<off_t>(bytes)) == 0 && fcntl(file, F_ADD_SEALS, seals) == 0,
          "the peer cannot make a memory file");
  return os::Handle{file};
}

}  // namespace

LocalPeer::Memory LocalPeer::Memory::create(std::size_t bytes) {
  os::Handle handle = memory_file(bytes, F_SEAL_SHRINK);
  Result<os::Mapping> mapping = os::Mapping::of(handle, os::Mapping::Mode::kReadWrite);
  require(mapping.error());
  return {std::move(handle), std::move(*mapping)};
}

LocalPeer::LocalPeer()
    : directory_{Memory::create(sizeof(Directory))}, segment_{Memory::create(kRegionBytes)} {
  Result<os::LocalSocket> socket = os::LocalSocket::listen(block_name(block_));
  while (socket.error().code == Errc::kAddressInUse) {
    socket = os::LocalSocket::listen(block_name(--block_));
  }
  require(socket.error());
  listener_ = std::move(*socket);
}

engine::Segment LocalPeer::choose_target(std::uint32_t bytes, Choices& choices) {
  const std::uint32_t last = kRegionBytes - bytes;
  const auto offset = choices.mostly(choices.pick({0U, 8U, 4096U, last}), {last + 1, 1U, ~7U});
  return {kRegionStart + offset, bytes,
          choices.mostly(choices.pick({kMappedKey, kMappedKey, kCopiedKey}), {0U, kMappedKey + 1})};
}

void LocalPeer::publish(const Program& victim, std::uint32_t path_mtu) {
  auto& directory = directory_.as<Directory>();
  *const_cast<std::uint32_t*>(directory.lifeline.word()) = 1;
  directory.canary = 1;
  for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
    directory.qps[0][lane] = {sim::kDomain, victim.qp(lane).number(), engine::kRemoteAccess,
                              static_cast<std::uint32_t>(std::bit_width(path_mtu))};
  }
  for (const std::uint32_t key : {kMappedKey, kCopiedKey}) {
    RegionEntry& region = directory.regions[Directory::place(key, 0)];
    region.domain = sim::kDomain;
    region.access = sim::kAllAccess | engine::kLocalRead;
    region.address = region.start = kRegionStart;
    region.length = kRegionBytes;
    if (key == kMappedKey) region.mapped = {.length = kRegionBytes, .segment = kSegmentId};
    region.key = key;
  }
}

const os::Handle* LocalPeer::choose_attachment(const os::Handle* right, Choices& choices) {
  const auto wrong = [&](std::size_t bytes, int seals) {
    return &(wrong_attachment_ = memory_file(bytes, seals));
  };
  switch (choices.below(32)) {
    case 22: return nullptr;
    case 23: return &directory_.handle;
    case 24: return &segment_.handle;
    case 25: return &ring_.handle;
    case 26: return &listener_.handle();
    case 27: return wrong(sizeof(Directory), 0);
    case 28: return wrong(sizeof(Directory), F_SEAL_SHRINK | F_SEAL_WRITE);
    case 29: return wrong(choices.pick({0U, 1U, 4096U}), F_SEAL_SHRINK);
    case 30: return wrong(choices.pick({sizeof(Ring), sizeof(Directory)}) - 4096, F_SEAL_SHRINK);
    case 31: return wrong(std::size_t{1} << 62, F_SEAL_SHRINK);
    default: return right;
  }
}

void LocalPeer::call(std::uint32_t victims_block, Choices& choices) {
  Result<os::LocalSocket> socket = os::LocalSocket::connect(block_name(victims_block));
  require(socket.error());
  calling_ = std::move(*socket);
  ring_ = Memory::create(sizeof(Ring));
  writer_.emplace(ring_.as<Ring>());
  const Message hello{choices.mostly(Message::Kind::kHello, {Message::Kind::kDoorbell}),
                      choices.mostly(kLayoutVersion, {0U})};
  send(calling_, hello, choose_attachment(&ring_.handle, choices));
  if (choices.one_in(2)) send(calling_, {Message::Kind::kGates}, &directory_.handle);
}

void LocalPeer::serve(bool reads_ring) {
  if (Result<os::LocalSocket> socket = listener_.accept()) called_ = std::move(*socket);
  for (const os::LocalSocket* const socket : {&calling_, &called_}) {
    receive_messages(*socket, [this](const Message& message, const os::Handle& attachment) {
      return on_message(message, attachment);
    });
  }
  if (!reader_ || !reads_ring) return;
  while (reader_->has_frame()) reader_->read_frame([](wire::Bytes, bool) {});
  reader_->return_room();
  announce_sleep(reinterpret_cast<Ring*>(victims_ring_.data())->reader_sleeps);
}

bool LocalPeer::on_message(const Message& message, const os::Handle& attachment) {
  using enum Message::Kind;
  require(!attachment || message.kind == kHello || !mock_system.peer_is_stranger,
          "another user was handed more than a ring");
  if (message.kind == kHello) {
    Result<os::Mapping> ring = os::Mapping::of(attachment, os::Mapping::Mode::kReadWrite);
    require(ring.error());
    victims_ring_ = std::move(*ring);
    reader_.emplace(*reinterpret_cast<Ring*>(victims_ring_.data()));
    send(called_, {kWelcome}, &directory_.handle);
  } else if (message.kind == kWantSegment) {
    send(called_, {kSegment, message.first}, &segment_.handle);
  } else if (message.kind == kGates) {
    reinterpret_cast<Ring*>(victims_ring_.data())->reader_sees_gates = 1;
  }
  return true;
}

void LocalPeer::write_packet(const wire::Route* route, const Data& packet, bool holds_back) {
  const std::size_t route_bytes = route != nullptr ? sizeof *route : 0;
  const std::size_t bytes = (route_bytes + packet.size()) / 4 * 4;
  if (bytes + Ring::kFrameWordBytes + Ring::kRecordWordBytes > Ring::kMaxFrameBytes) return;
  last_frame_ = writer_->position();
  std::byte* const record = writer_->reserve(bytes, route != nullptr, false);
  if (record == nullptr) return;
  std::copy_n(packet.data(), bytes - route_bytes,
              std::copy_n(reinterpret_cast<const std::byte*>(route), route_bytes, record));
  writer_->commit();
  if (holds_back) return;
  writer_->publish();
  if (needs_waking(ring_.as<Ring>().reader_sleeps)) send(calling_, {Message::Kind::kDoorbell});
}

std::span<std::byte> LocalPeer::choose_field(Choices& choices) {
  auto& ours = ring_.as<Ring>();
  Ring& ring =
      victims_ring_ && choices.one_in(2) ? *reinterpret_cast<Ring*>(victims_ring_.data()) : ours;
  auto& directory = directory_.as<Directory>();
  RegionEntry& region =
      directory.regions[Directory::place(choices.pick({kMappedKey, kMappedKey, kCopiedKey}), 0)];
  const std::uint32_t index = choices.byte();
  const std::span<std::byte> frame{ours.line(last_frame_), Ring::kLineBytes};
  return choices.pick({frame.subspan(4, 4),
                       frame.subspan(8, 4),
                       frame.subspan(index % 15 * 4, 4),
                       {ring.line(writer_->position() + index % 4), 8},
                       bytes_of(ring.consumed),
                       bytes_of(ring.reader_sleeps),
                       bytes_of(ring.writer_sleeps),
                       bytes_of(ring.shortcuts),
                       bytes_of(ring.gates_in_use),
                       bytes_of(ring.reader_sees_gates),
                       bytes_of(directory.lifeline).first(4),
                       bytes_of(directory.paused),
                       bytes_of(directory.gates[index % 2].count),
                       bytes_of(directory.qps[0][0]),
                       bytes_of(directory.serials[0][0]),
                       bytes_of(region).subspan(index % 4 * 4, 4),
                       bytes_of(region.start),
                       bytes_of(region.length),
                       bytes_of(region.address),
                       bytes_of(region.mapped.length),
                       bytes_of(region.mapped.segment_offset),
                       bytes_of(region.mapped.region_offset),
                       bytes_of(region.mapped.segment)});
}

void LocalPeer::scribble(Choices& choices) {
  const std::span field = choose_field(choices);
  std::uint64_t value = 0;
  std::memcpy(&value, field.data(), field.size());
  const std::uint64_t step = choices.pick({1U, 4U, 8U, 4096U, Ring::kMaxFrameBytes});
  value = choices.pick<std::uint64_t>(
      {value + step, value - step, step, 0 - step, 0, value ^ std::uint64_t{1} << choices.below(64),
       step << 32 | Ring::stamp(writer_->position()), choices.any<std::uint64_t>()});
  std::memcpy(field.data(), &value, field.size());
}

void LocalPeer::say_something(Choices& choices) {
  using enum Message::Kind;
  const bool to_reader = choices.one_in(2);
  const Message::Kind fitting =
      to_reader
          ? choices.pick({kDoorbell, kWantSegment, kGates, kPlace, kGroupsChanged, kGroupsKnown})
          : choices.pick({kDoorbell, kWelcome, kSegment, kForget});
  const Message message{choices.mostly(fitting, {static_cast<Message::Kind>(choices.below(16))}),
                        choices.pick({0U, kSegmentId, kSegmentId, 2U, 15U, 16U, ~0U}),
                        choices.byte(), choices.byte()};
  if (tracing) std::cerr << "message " << static_cast<unsigned>(message.kind) << '\n';
  const os::Handle* const right = message.kind == kSegment ? &segment_.handle : &directory_.handle;
  Data bytes(sizeof message);
  std::memcpy(bytes.data(), &message, sizeof message);
  bytes.resize(choices.mostly(sizeof message, {sizeof message, sizeof message, 0, 4, 100}));
  const os::Handle* const attachment = choose_attachment(right, choices);
  (to_reader ? calling_ : called_).send(bytes, attachment);
}

void LocalPeer::hang_up(Choices& choices) { (choices.one_in(2) ? calling_ : called_) = {}; }

}  // namespace anyverbs::fuzz
