#include "service_id.h"

#include <algorithm>
#include <cstring>

namespace anyverbs::ibal {
namespace {

constexpr std::size_t kIpHeaderBytes = offsetof(ib_cm_rdma_req_t, pdata);

// Below the ephemeral ports. Both ends must agree on it, so it can never change.
std::uint16_t folded(std::uint64_t id) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return static_cast<std::uint16_t>(0x4000 | (id * kGoldenRatio) >> 50);
}

void write_address(const Address& address, net32_t (&words)[4]) {
  std::memcpy(words, address.gid().raw, sizeof words);
  if (!address.is_v6()) words[2] = 0;
}

}  // namespace

PrivateData padded(Bytes data) {
  PrivateData whole{};
  std::ranges::copy(data.first(std::min(data.size(), whole.size())),
                    std::as_writable_bytes(std::span{whole}).begin());
  return whole;
}

Status fit(const std::uint8_t* data, std::size_t length, Room room, bool is_soft, Bytes& fitted) {
  fitted = frontend::bytes_at(data, length);
  if (fitted.size() > room.on_soft)
    return refuse(IB_INVALID_SETTING, "there is more private data than the message holds");
  if (is_soft) return IB_SUCCESS;
  while (!fitted.empty() && fitted.back() == std::byte{}) fitted = fitted.first(fitted.size() - 1);
  if (fitted.size() <= room.on_others) return IB_SUCCESS;
  return refuse(IB_INVALID_SETTING, "NetworkDirect cannot carry that much private data");
}

bool ServiceId::is_in_tcp_range() const {
  return ib_cm_is_rdma_cm_sid(id_) && ib_cm_rdma_sid_protocol(id_) == IPPROTO_TCP;
}

std::uint16_t ServiceId::port(bool is_soft) const {
  const std::uint16_t own = cl_ntoh16(ib_cm_rdma_sid_port(id_));
  // To rdma_cm, port 0 means any.
  return own != 0 && (is_soft || is_in_tcp_range()) ? own : folded(id_);
}

frontend::IdOptions ServiceId::options(bool is_soft) const {
  if (!is_soft) return {};
  return {.space = is_datagram_ ? RDMA_PS_UDP : RDMA_PS_TCP,
          .raw_service = cl_ntoh64(id_) & ~std::uint64_t{UINT16_MAX}};
}

Status ServiceId::wrap(const std::uint8_t* data, std::size_t length, bool is_soft,
                       std::vector<std::byte>& wrapped) const {
  Room room{IB_REQ_PDATA_SIZE,
            is_in_tcp_range() ? IB_REQ_PDATA_SIZE : IB_REQ_CM_RDMA_PDATA_SIZE - sizeof id_};
  if (is_datagram_) room = {IB_SIDR_REQ_PDATA_SIZE};
  Bytes own;
  if (const Status status = fit(data, length, room, is_soft, own)) return status;
  Bytes prefix;
  if (!is_soft && is_in_tcp_range()) {
    ib_cm_rdma_req_t request{};
    std::memcpy(&request, padded(own).data(), sizeof request);
    if (!ib_cm_is_rdma_cm_req_valid(&request))
      return refuse(IB_INVALID_SETTING, "a request for a service of rdma_cm needs its IP header");
    own = own.subspan(std::min(own.size(), kIpHeaderBytes));  // The provider writes its own.
  } else if (!is_soft) {
    prefix = frontend::bytes_at(&id_, sizeof id_);
  }
  wrapped.resize(prefix.size() + own.size());
  std::ranges::copy(own, std::ranges::copy(prefix, wrapped.begin()).out);
  return IB_SUCCESS;
}

std::optional<PrivateData> ServiceId::unwrap(const Connection& request, bool is_soft) const {
  const PrivateData data = padded(request.their_data());
  if (is_soft) return data;
  if (!is_in_tcp_range()) {
    if (std::memcmp(data.data(), &id_, sizeof id_) != 0) return {};
    return padded(std::as_bytes(std::span{data}).subspan(sizeof id_));
  }
  ib_cm_rdma_req_t whole{.ipv = static_cast<std::uint8_t>(
                             request.remote().is_v6() ? IB_REQ_CM_RDMA_IPV6 : IB_REQ_CM_RDMA_IPV4),
                         .src_port = cl_hton16(request.remote().port())};
  write_address(request.remote(), whole.src_ip_addr);
  write_address(request.local(), whole.dst_ip_addr);
  std::memcpy(whole.pdata, data.data(), sizeof whole.pdata);
  return padded(frontend::bytes_at(&whole, sizeof whole));
}

}  // namespace anyverbs::ibal
