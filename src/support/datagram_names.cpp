#include "support/datagram_names.h"

#include <rdma/cma/platform.h>
#ifndef _WIN32
#include <arpa/inet.h>
#endif

#include <string>

#include "support/words.h"

namespace anyverbs {
namespace {

std::optional<IpAddress> group_called(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::string name{text};
  IpAddress address = IpAddress::v4({});
  const bool is_address =
      inet_pton(AF_INET, name.c_str(), &address.bytes[IpAddress::kV4Offset]) == 1 ||
      inet_pton(AF_INET6, name.c_str(), address.bytes.data()) == 1;
  return is_address && address.is_multicast() ? std::optional{address} : std::nullopt;
}

bool parse_name(std::string_view word, DatagramName& name) {
  name.group = group_called(word);
  if (name.group) return true;
  const std::size_t colon = word.rfind(':');
  if (colon != std::string_view::npos && colon != 0) {
    name.group = group_called(trimmed(word.substr(0, colon)));
    if (!name.group) return false;
  }
  return parse_number<std::uint16_t>(trimmed(word.substr(colon + 1)), 1, UINT16_MAX, name.port);
}

}  // namespace

bool parse_datagram_names(std::string_view list, std::vector<DatagramName>& names) {
  names.clear();
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find_first_of(",;\n", start), list.size());
    const std::string_view word = trimmed(list.substr(start, end - start));
    if (!word.empty() && !parse_name(word, names.emplace_back())) return false;
    start = end + 1;
  }
  return !names.empty();
}

}  // namespace anyverbs
