// dat.conf, the file that gives DAPL's adapters their names.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace anyverbs::datconf {

inline constexpr std::size_t kMaxFileBytes = 1 << 20;

struct Entry {
  std::string name;
  unsigned major = 2;
  unsigned minor = 0;
  bool thread_safe = false;
  bool is_default = true;
  std::string library;
  std::string library_version;
  std::string adapter;  // A device, and then perhaps a port.
  std::string platform;

  std::string_view device() const;
  // As a line that DAPL's own parser takes.
  std::string to_text() const;
};

struct Contents {
  std::vector<Entry> entries;
  std::vector<std::string> mistakes;  // One for each line that is left out, with its number.
};

// `text` is UTF-8.
Contents parse(std::string_view text);

}  // namespace anyverbs::datconf
