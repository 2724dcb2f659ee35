#include "forger.h"

#include <iostream>

#include "../sim/print.h"

namespace anyverbs::fuzz {
namespace {

constexpr wire::Opcode kCongestionNotice{0x81};
constexpr std::uint32_t kNoticeBytes = 16;
// FECN and BECN are the top bits of this byte of the BTH.
constexpr std::size_t kCongestionByte = 4;

}  // namespace

Forger::Draft Forger::draft_request(std::uint32_t lane, Choices& choices) {
  using enum wire::Operation;
  using wire::Opcode;
  const wire::Transport transport = victim_.qp(lane).transport();
  Unfinished& message = unfinished_[lane];
  const engine::Segment target = victim_.choose_target(victim_.choose_length(choices), choices);
  const bool first = message.bytes_left == 0 || choices.one_in(16);
  if (first) {
    message = {choices.pick({kSend, kSend, kWrite, kWrite, kRead, kRead, kFetchAdd, kCompareSwap}),
               target.length};
    if (transport == wire::Transport::kUd) message.operation = kSend;
  }

  Draft draft{
      {.opcode = message.operation == kRead ? Opcode::read() : Opcode::atomic(message.operation),
       .psn = victim_.qp(lane).next_receive_psn(),
       .rkey = target.key,
       .length = choices.mostly(
           target.length, {target.length + 1, target.length - 1, engine::kMaxMessageBytes, ~0U}),
       .address = target.address,
       .operand = ~std::uint64_t{0}}};
  if (message.operation >= kRead) {
    message.bytes_left = 0;
    return draft;
  }
  draft.payload_bytes = std::min(message.bytes_left, victim_.packet_payload());
  message.bytes_left -= draft.payload_bytes;
  const bool last = message.bytes_left == 0;
  draft.header.opcode = Opcode::data(transport, message.operation, first, last, choices.one_in(4));
  if (last && message.operation == kSend && choices.one_in(8)) {
    draft.header.opcode = Opcode::send_with_invalidate(first);
    draft.header.rkey = choices.mostly(victim_.window_key(), {target.key});
  }
  return draft;
}

Forger::Draft Forger::draft_response(std::uint32_t lane, Choices& choices) const {
  using wire::Opcode;
  const std::deque<Program::Request>& requests = victim_.requests(lane);
  Program::Request request{.psn = victim_.qp(lane).next_send_psn(), .packets = 1};
  const std::size_t unfinished = victim_.qp(lane).unfinished_sends();
  if (unfinished != 0 && unfinished <= requests.size()) {
    request =
        requests[requests.size() - unfinished + choices.pick({0U, choices.below(unfinished)})];
  }
  const auto index = choices.pick({0U, request.packets - 1, choices.below(request.packets)});

  Draft draft{{.opcode = Opcode::ack(), .psn = request.psn + index}};
  if (choices.one_in(3)) {
    draft.header.syndrome = static_cast<wire::Syndrome>(choices.pick<std::uint8_t>(
        {0x1F, 0x60, 0x60, 0x60, 0x21, 0x21, 0x61, 0x62, 0x63, choices.byte()}));
  } else if (request.operation == wire::Operation::kRead) {
    const std::uint32_t full = victim_.packet_payload();
    draft.header.opcode = Opcode::read_response(index == 0, index + 1 == request.packets);
    draft.payload_bytes = std::min(full, request.length - index * full);
  } else if (wire::is_atomic(request.operation)) {
    draft.header.opcode = Opcode::atomic_ack();
  }
  return draft;
}

Data Forger::forge(std::uint32_t lane, Choices& choices) {
  const engine::QueuePair& qp = victim_.qp(lane);
  const std::uint32_t kind = choices.below(8);
  auto [header, bytes] = kind < 4 ? draft_request(lane, choices) : draft_response(lane, choices);
  header.opcode =
      choices.mostly(header.opcode, {wire::Opcode{choices.below(0x18)}}).on(qp.transport());
  if (kind == 7) {
    header.opcode = kCongestionNotice;
    bytes = kNoticeBytes;
  }
  if (header.opcode.operation() == wire::Operation::kUnknown) header.opcode = wire::Opcode::ack();
  const std::uint32_t flags = choices.byte();
  header.solicited = (flags & 1) != 0;
  header.ack_request = (flags & 2) == 0;
  header.lent = (flags & 0x1C) == 0x1C;
  header.destination_qp = qp.number();
  header.psn = header.psn + choices.pick({0U, 0U, 0U, 0U, 0U, ~0U, 0U - choices.below(8),
                                          choices.pick({1U, 2U, 1U << 23, (1U << 23) + 1})});
  header.qkey = kQkey;
  header.srq = victim_.xrc_queue();
  header.path_mtu = choices.mostly<std::uint8_t>(0, {1, 4, 16});

  std::vector<engine::Segment> loans;
  if (header.lent) {
    loans.assign(choices.pick({1U, 1U, 2U, 8U, 9U}), {lent.address, bytes, lent.key});
    bytes = static_cast<std::uint32_t>(std::span{loans}.size_bytes());
  }
  bytes = choices.mostly(bytes, {0U, bytes + 1, bytes / 2, bytes + 256});
  if (!header.opcode.traits().carries_payload) bytes = 0;

  Data packet(wire::packet_bytes(header.opcode, bytes), std::byte{0xEE});
  std::copy_n(reinterpret_cast<const std::byte*>(loans.data()),
              std::min<std::size_t>(bytes, std::span{loans}.size_bytes()),
              wire::encode(header, bytes, packet.data()));
  packet[kCongestionByte] |=
      choices.pick({std::byte{}, std::byte{}, std::byte{0x40}, std::byte{0xC0}});
  if (tracing) std::cerr << "forged " << header << ", payload " << bytes << '\n';
  if (choices.one_in(8)) damage(packet, choices);
  return packet;
}

void damage(Data& packet, Choices& choices) {
  for (std::uint32_t changes = choices.below(3); changes != 0; --changes) {
    const std::size_t at =
        choices.below(std::min<std::size_t>(packet.size(), wire::kMaxHeaderBytes));
    packet[at] ^= std::byte{choices.byte()};
  }
  if (choices.one_in(4)) packet.resize(choices.below(packet.size() + 16));
}

}  // namespace anyverbs::fuzz
