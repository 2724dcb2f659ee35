#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

namespace anyverbs {

// Includes the CR that a file written on Windows leaves behind.
inline constexpr std::string_view kBlanks = " \t\r\n";

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Equal but for case. Not by tolower, which follows the program's locale.
inline bool same_word(std::string_view left, std::string_view right) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(left, right, {}, lower, lower);
}

// Leaves `value` alone unless all of `word` is a decimal number in that range.
template <class Number>
bool parse_number(std::string_view word, Number least, Number most, Number& value) {
  Number read = 0;
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, read);
  if (error != std::errc{} || stop != end || read < least || read > most) return false;
  value = read;
  return true;
}

}  // namespace anyverbs
