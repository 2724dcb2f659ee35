#include "registry.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "datconf/entries.h"
#include "support/words.h"

namespace anyverbs::dapl {
namespace {

using datconf::Entry;
using frontend::Address;
using frontend::Device;

// What programs open unless told otherwise. Without an entry, each is the first device.
constexpr const char* kUsualNames[] = {"ibnic0v2", "ibnic0v2-cma", "ibnic0v2-scm", "ibnic0v2-ucm",
                                       "ibal0",    "ND0",          "ofa-v2-ib0"};
// How WinOFED's providers name the device that is at a place in the list.
constexpr std::string_view kNumberedDevices[] = {"IbalHca", "ibv_device", "rdma_dev", "ND"};

std::wstring variable(const wchar_t* name) {
  std::wstring value(GetEnvironmentVariableW(name, nullptr, 0), L'\0');
  value.resize(GetEnvironmentVariableW(name, value.data(), value.size()));
  // cmd keeps both blanks and quotes in a value.
  constexpr const wchar_t* kWrapping = L" \t\"";
  value.erase(0, value.find_first_not_of(kWrapping));
  value.erase(value.find_last_not_of(kWrapping) + 1);
  return value;
}

// Unlike path::string(), it does not throw for half of a surrogate pair.
std::string utf8_of(std::wstring_view wide) {
  std::string text(wide.size() * 3, '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()),
                                  text.data(), static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

// Notepad and PowerShell also save UTF-16, with a mark at the start.
std::string as_utf8(std::string bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE")) return bytes;
  if (is_big_endian) _swab(bytes.data(), bytes.data(), static_cast<int>(bytes.size()));
  return utf8_of({reinterpret_cast<const wchar_t*>(bytes.data()), bytes.size() / sizeof(wchar_t)});
}

std::vector<Entry> entries_in_file() {
  const std::wstring chosen = variable(L"DAT_OVERRIDE");
  const std::filesystem::path path =
      chosen.empty() ? variable(L"SystemDrive") + LR"(\DAT\dat.conf)" : chosen;
  const std::string name = utf8_of(path.native());
  std::ifstream file{path, std::ios::binary};
  if (!file) {
    if (!chosen.empty()) log(LogLevel::kError, "DAT_OVERRIDE: cannot read %s", name.c_str());
    return {};
  }
  std::string bytes(datconf::kMaxFileBytes + 1, '\0');
  bytes.resize(file.read(bytes.data(), static_cast<std::streamsize>(bytes.size())).gcount());
  if (bytes.size() > datconf::kMaxFileBytes) {
    log(LogLevel::kError, "%s is ignored: it has more than 1 MiB", name.c_str());
    return {};
  }
  datconf::Contents contents = datconf::parse(as_utf8(std::move(bytes)));
  for (const std::string& mistake : contents.mistakes) {
    log(LogLevel::kError, "%s, %s", name.c_str(), mistake.c_str());
  }
  std::erase_if(contents.entries,
                [](const Entry& each) { return each.major != DAT_VERSION_MAJOR; });
  std::stable_partition(contents.entries.begin(), contents.entries.end(),
                        [](const Entry& each) { return each.is_default; });
  return std::move(contents.entries);
}

// The file's names come first, and hide the others.
std::vector<Entry> all_entries(const std::vector<Device::Entry>& devices) {
  std::vector<Entry> entries = entries_in_file();
  const auto add = [&](const std::string& name, const std::string& device) {
    if (std::ranges::none_of(entries,
                             [&](const Entry& each) { return same_word(each.name, name); })) {
      entries.push_back({.name = name, .thread_safe = true, .adapter = device});
    }
  };
  for (const Device::Entry& device : devices) add(device.name, device.name);
  for (const char* const name : kUsualNames) {
    if (!devices.empty()) add(name, devices.front().name);
  }
  return entries;
}

std::optional<Address> parse_address(const std::string& text) {
  ibv_gid gid{};
  gid.raw[10] = gid.raw[11] = 0xFF;
  const bool parsed = inet_pton(AF_INET, text.c_str(), &gid.raw[12]) == 1 ||
                      inet_pton(AF_INET6, text.c_str(), &gid) == 1;
  return parsed ? std::optional{Address::from(gid, 0)} : std::nullopt;
}

// An entry's string is a device's name, with a port after it or not.
const Device::Entry* find_device(const Entry& entry, const std::vector<Device::Entry>& devices) {
  const std::string_view word = entry.device();
  for (const Device::Entry& each : devices) {
    if (same_word(each.name, word) || same_word(each.name, entry.adapter)) return &each;
  }
  for (const std::string_view prefix : kNumberedDevices) {
    std::size_t place = 0;
    if (!devices.empty() && same_word(word.substr(0, prefix.size()), prefix) &&
        parse_number(word.substr(prefix.size()), std::size_t{0}, devices.size() - 1, place)) {
      return &devices[place];
    }
  }
  return nullptr;
}

template <class Named>
std::string names_of(const std::vector<Named>& all) {
  std::string names;
  for (const Named& each : all) names += (names.empty() ? "" : ", ") + each.name;
  return names.empty() ? "none" : names;
}

}  // namespace

DAT_RETURN open_by_name(std::string_view name, Opened& opened) {
  const std::vector<Device::Entry> devices = Device::list();
  const std::vector<Entry> entries = all_entries(devices);
  name = trimmed(name);
  auto entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == entries.end()) {
    entry = std::ranges::find_if(entries,
                                 [&](const Entry& each) { return same_word(each.name, name); });
  }
  if (entry == entries.end()) {
    log(LogLevel::kError, "no DAPL adapter is named %s; there are: %s", std::string{name}.c_str(),
        names_of(entries).c_str());
    return failure(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
  }

  if (const std::optional<Address> address = parse_address(std::string{entry->device()})) {
    opened = {Device::open(*address), *address};
  } else if (const Device::Entry* const found = find_device(*entry, devices)) {
    opened.device = Device::open(*found);
    if (opened.device) opened.address = opened.device->address();
  }
  if (opened.device) return DAT_SUCCESS;
  log(LogLevel::kError, "the DAPL adapter %s is on \"%s\", but the devices are: %s",
      entry->name.c_str(), entry->adapter.c_str(), names_of(devices).c_str());
  return failure(DAT_PROVIDER_NOT_FOUND);
}

}  // namespace anyverbs::dapl

DAT_RETURN dat_registry_list_providers(DAT_COUNT room, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]) {
  using namespace anyverbs::dapl;
  if (count == nullptr) return bad_argument(2, "there is nowhere to put the count");
  return control_call([&]() -> DAT_RETURN {
    const std::vector<Entry> entries = all_entries(Device::list());
    *count = static_cast<DAT_COUNT>(entries.size());
    if (room <= 0 || list == nullptr) return DAT_SUCCESS;
    *count = std::min(*count, room);
    for (DAT_COUNT at = 0; at < *count; ++at) {
      if (list[at] == nullptr) return bad_argument(3, "an element of the list is null");
      *list[at] = {.dapl_version_major = DAT_VERSION_MAJOR,
                   .dapl_version_minor = DAT_VERSION_MINOR,
                   .is_thread_safe = entries[at].thread_safe ? DAT_TRUE : DAT_FALSE};
      entries[at].name.copy(list[at]->ia_name, DAT_NAME_MAX_LENGTH - 1);
    }
    return DAT_SUCCESS;
  });
}
