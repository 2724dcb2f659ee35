#include "dat_conf.h"

#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <memory>
#include <optional>
#include <span>

#include "base/loopback_device.h"
#include "datconf/entries.h"

namespace anyverbs::sysfs {
namespace {

using datconf::Entry;

// What DAPL's programs open unless told otherwise, and the device that the stock file gives each.
constexpr std::pair<const char*, const char*> kUsualNames[] = {
    {"ofa-v2-ib0", "ib0"}, {"ofa-v2-mlx4_0-1", "mlx4_0"}, {"ofa-v2-mlx4_0-1u", "mlx4_0"}};

// DAPL's rdma_cm provider knows a device by an address, and knows only IPv4.
std::optional<std::string> ipv4_address_of(ibv_device& device) {
  const std::unique_ptr<ibv_context, int (*)(ibv_context*)> context{ibv_open_device(&device),
                                                                    ibv_close_device};
  ibv_port_attr port{};
  if (!context || ibv_query_port(context.get(), 1, &port) != 0) return {};
  for (int index = 0; index < port.gid_tbl_len; ++index) {
    ibv_gid gid{};
    if (ibv_query_gid(context.get(), 1, index, &gid) != 0) continue;
    if (!IN6_IS_ADDR_V4MAPPED(reinterpret_cast<const in6_addr*>(&gid))) continue;
    auto address = std::bit_cast<IpAddress>(gid);
    if (address.is_loopback()) address = kLoopbackDevice;
    std::array<char, INET_ADDRSTRLEN> text{};
    return inet_ntop(AF_INET, &address.bytes[IpAddress::kV4Offset], text.data(), text.size());
  }
  return {};
}

std::vector<Entry> systems_entries() {
  std::string text(datconf::kMaxFileBytes, '\0');
  text.resize(std::ifstream{"/etc/dat.conf"}.read(text.data(), text.size()).gcount());
  return datconf::parse(text).entries;
}

}  // namespace

std::string dat_conf() {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list{ibv_get_device_list(&count),
                                                                  ibv_free_device_list};
  const std::span devices{list.get(), static_cast<std::size_t>(list ? count : 0)};
  std::vector<Entry> ours;
  for (ibv_device* const device : devices) {
    const std::optional<std::string> address = ipv4_address_of(*device);
    if (!address) continue;
    ours.push_back({.name = device->name,
                    .library = "libdaplofa.so.2",
                    .library_version = "dapl.2.0",
                    .adapter = *address + " 0"});
  }

  const auto exists = [&](const char* name) {
    return if_nametoindex(name) != 0 || std::ranges::any_of(devices, [&](const ibv_device* each) {
             return std::string_view{name} == each->name;
           });
  };
  std::vector<Entry> theirs = systems_entries();
  for (const auto& [name, stock_device] : kUsualNames) {
    const auto listed = std::ranges::find(theirs, name, &Entry::name);
    const bool serves =
        listed != theirs.end() && (listed->device() != stock_device || exists(stock_device));
    if (serves || ours.empty()) continue;
    if (listed != theirs.end()) theirs.erase(listed);
    ours.push_back(ours.front());
    ours.back().name = name;
  }

  std::string text;
  for (const std::vector<Entry>* const entries : {&ours, &theirs}) {
    for (const Entry& entry : *entries) text += entry.to_text();
  }
  return text;
}

}  // namespace anyverbs::sysfs
