#include "private/ip_header.h"

namespace anyverbs::table {

std::vector<std::byte> behind(const IpHeader& header, std::span<const std::byte> programs_data) {
  std::vector<std::byte> whole(IpHeader::kBytes + programs_data.size());
  std::ranges::copy(programs_data, std::ranges::copy(header.encode(), whole.begin()).out);
  return whole;
}

}  // namespace anyverbs::table
