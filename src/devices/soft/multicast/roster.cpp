#include "soft/multicast/roster.h"

#include <algorithm>
#include <sstream>
#include <string>

namespace anyverbs::soft::multicast {
namespace {

// A member's name goes on with its two fields, the interface, and the four words of the address.
constexpr std::string_view kMembers = "anyverbs/multicast/member ";
constexpr std::string_view kSenders = "anyverbs/multicast/sender ";

}  // namespace

Result<os::LocalSocket> enrol_member(const Group& group, const Member& member) {
  std::string name = std::string{kMembers} + std::to_string(member.block);
  name += member.has_port ? " 1" : " 0";
  name += ' ' + std::to_string(group.interface);
  for (const std::uint32_t word : group.address.words()) name += ' ' + std::to_string(word);
  return os::LocalSocket::listen(name);
}

Result<os::LocalSocket> enrol_sender(std::uint32_t block) {
  return os::LocalSocket::listen(std::string{kSenders} + std::to_string(block));
}

Result<Members> list_members() {
  const Result<std::set<std::string>> names = os::LocalSocket::names(kMembers);
  if (!names) return names.error();
  Members members;
  for (const std::string& name : *names) {
    std::istringstream numbers{name};
    Member member;
    std::uint32_t interface = 0;
    std::array<std::uint32_t, 4> words{};
    if (numbers >> member.block >> member.has_port >> interface >> words[0] >> words[1] >>
        words[2] >> words[3]) {
      // Anyone can take a name, so a second one for a process must not bring it a second copy.
      std::vector<Member>& known = members[{std::bit_cast<IpAddress>(words), interface}];
      if (std::ranges::count(known, member.block, &Member::block) == 0) known.push_back(member);
    }
  }
  return members;
}

Result<Blocks> list_senders() {
  const Result<std::set<std::string>> names = os::LocalSocket::names(kSenders);
  if (!names) return names.error();
  Blocks senders;
  for (const std::string& name : *names) {
    if (std::uint32_t block = 0; std::istringstream{name} >> block) senders.push_back(block);
  }
  return senders;
}

}  // namespace anyverbs::soft::multicast
