#include "support/device_choice.h"

#include <algorithm>
#include <numeric>

#include "support/words.h"

namespace anyverbs {
namespace {

bool names_kind(std::string_view word, DeviceKind kind) {
  switch (kind) {
    case DeviceKind::kSystem: return same_word(word, "system") || same_word(word, "card");
    case DeviceKind::kNetDirect: return same_word(word, "netdirect") || same_word(word, "card");
    case DeviceKind::kSoft: return same_word(word, "soft");
  }
  return false;
}

bool is_kind(std::string_view word) {
  return names_kind(word, DeviceKind::kSystem) || names_kind(word, DeviceKind::kNetDirect) ||
         names_kind(word, DeviceKind::kSoft);
}

// Case counts only between devices whose names differ in nothing else.
std::vector<std::size_t> matches(std::string_view word, std::span<const DeviceName> present) {
  const auto exact = std::ranges::find(present, word, &DeviceName::name);
  if (exact != present.end()) return {static_cast<std::size_t>(exact - present.begin())};
  std::vector<std::size_t> found;
  for (std::size_t at = 0; at < present.size(); ++at) {
    if (same_word(word, present[at].name) || names_kind(word, present[at].kind)) {
      found.push_back(at);
    }
  }
  return found;
}

void append(std::string& list, std::string_view word) {
  if (!list.empty()) list += ", ";
  list += word;
}

std::string complaint_of(const std::string& unmatched, std::span<const DeviceName> present) {
  std::string names;
  for (const DeviceName& device : present) append(names, device.name);
  return "ANYVERBS_DEVICES: no device matches " + unmatched + "; use card, soft" +
         (names.empty() ? "" : ", or one of " + names);
}

}  // namespace

DeviceChoice choose_devices(std::span<const std::string> words,
                            std::span<const DeviceName> present) {
  DeviceChoice choice;
  if (words.empty()) {
    choice.chosen.resize(present.size());
    std::iota(choice.chosen.begin(), choice.chosen.end(), 0);
    return choice;
  }
  std::string unmatched;
  bool mistyped = false;
  for (const std::string& word : words) {
    const std::vector<std::size_t> found = matches(word, present);
    if (found.empty()) append(unmatched, '"' + word + '"');
    mistyped |= found.empty() && !is_kind(word);
    for (const std::size_t at : found) {
      if (std::ranges::count(choice.chosen, at) == 0) choice.chosen.push_back(at);
    }
  }
  if (mistyped) {
    choice.complaint = complaint_of(unmatched, present);
  } else if (choice.chosen.empty()) {
    choice.complaint =
        "ANYVERBS_DEVICES: no device matches " + unmatched + "; unset it to use the other kinds";
  }
  return choice;
}

bool rules_out(std::span<const std::string> words, DeviceKind kind) {
  return !words.empty() && std::ranges::all_of(words, [&](std::string_view word) {
    return is_kind(word) && !names_kind(word, kind);
  });
}

}  // namespace anyverbs
