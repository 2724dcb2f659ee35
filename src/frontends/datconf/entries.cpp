#include "datconf/entries.h"

#include <optional>

#include "support/words.h"

namespace anyverbs::datconf {
namespace {

using std::string_view;

constexpr std::size_t kMaxNameBytes = 255;
constexpr std::size_t kFieldsNeeded = 7;  // The platform's string is often left off.
constexpr std::size_t kFields = 8;

// What editors and web pages put in place of plain characters.
std::string plain(string_view text) {
  constexpr std::pair<string_view, string_view> kStandIns[] = {{"\uFEFF", ""},   {"\u201C", "\""},
                                                               {"\u201D", "\""}, {"\u00A0", " "},
                                                               {"\r\n", "\n"},   {"\r", "\n"}};
  std::string made;
  while (!text.empty()) {
    const auto* const found = std::ranges::find_if(
        kStandIns, [&](const auto& stand_in) { return text.starts_with(stand_in.first); });
    const bool is_plain = found == std::end(kStandIns);
    made += is_plain ? text.substr(0, 1) : found->second;
    text.remove_prefix(is_plain ? 1 : found->first.size());
  }
  return made;
}

// Nothing if a quotation is left open. A backslash is a path's, and escapes nothing.
std::optional<std::vector<std::string>> fields_of(string_view line) {
  std::vector<std::string> fields;
  for (line = trimmed(line); !line.empty() && line.front() != '#'; line = trimmed(line)) {
    const bool quoted = line.front() == '"';
    if (quoted) line.remove_prefix(1);
    const std::size_t end = line.find_first_of(quoted ? "\"" : " \t#");
    if (quoted && end == string_view::npos) return {};
    fields.emplace_back(trimmed(line.substr(0, end)));
    line.remove_prefix(std::min(end, line.size()) + (quoted ? 1 : 0));
  }
  return fields;
}

bool parse_version(string_view word, Entry& entry) {
  const std::size_t dot = word.find('.');
  return same_word(word.substr(0, 1), "u") && dot != string_view::npos &&
         parse_number(word.substr(1, dot - 1), 1U, 99U, entry.major) &&
         parse_number(word.substr(dot + 1), 0U, 99U, entry.minor);
}

bool parse_switch(string_view word, const std::string& yes, bool& value) {
  value = same_word(word, yes);
  return value || same_word(word, "non" + yes);
}

// Gives what is wrong, or null.
const char* parse_entry(std::vector<std::string> fields, Entry& entry) {
  if (fields.size() < kFieldsNeeded) return "it has fewer than 8 fields";
  if (fields.size() > kFields) return "it has more than 8 fields; quote those that have a space";
  fields.resize(kFields);
  if (fields[0].empty() || fields[0].size() > kMaxNameBytes) {
    return "the name must have 1 to 255 bytes";
  }
  if (!parse_version(fields[1], entry)) return "the second field must be a version such as u2.0";
  if (!parse_switch(fields[2], "threadsafe", entry.thread_safe)) {
    return "the third field must be threadsafe or nonthreadsafe";
  }
  if (!parse_switch(fields[3], "default", entry.is_default)) {
    return "the fourth field must be default or nondefault";
  }
  entry.name = fields[0];
  entry.library = fields[4];
  entry.library_version = fields[5];
  entry.adapter = fields[6];
  entry.platform = fields[7];
  return nullptr;
}

}  // namespace

string_view Entry::device() const {
  return string_view{adapter}.substr(0, adapter.find_first_of(kBlanks));
}

std::string Entry::to_text() const {
  const auto word = [](const std::string& field) {
    return field.find_first_of(" \t#") == std::string::npos ? field : '"' + field + '"';
  };
  return word(name) + " u" + std::to_string(major) + '.' + std::to_string(minor) +
         (thread_safe ? " threadsafe " : " nonthreadsafe ") +
         (is_default ? "default " : "nondefault ") + word(library) + ' ' + word(library_version) +
         " \"" + adapter + "\" \"" + platform + "\"\n";
}

Contents parse(string_view text) {
  const std::string whole = plain(text);
  Contents contents;
  string_view rest = whole;
  for (unsigned number = 1; !rest.empty(); ++number) {
    const string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const std::optional<std::vector<std::string>> fields = fields_of(line);
    if (fields && fields->empty()) continue;
    Entry entry;
    if (const char* const mistake = fields ? parse_entry(*fields, entry) : "a quotation is open") {
      contents.mistakes.push_back("line " + std::to_string(number) + ": " + mistake);
    } else {
      contents.entries.push_back(std::move(entry));
    }
  }
  return contents;
}

}  // namespace anyverbs::datconf
