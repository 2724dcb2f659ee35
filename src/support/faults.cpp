#include "support/faults.h"

#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "support/words.h"

namespace anyverbs {
namespace {

using std::string_view;

struct Unit {
  string_view suffix;
  double factor;
};

constexpr Unit kPercent[] = {{"%", 1}};
// The micro sign and the Greek letter look the same.
constexpr Unit kTimes[] = {{"s", 1e9}, {"ms", 1e6},        {"us", 1e3},
                           {"ns", 1},  {"\xC2\xB5s", 1e3}, {"\xCE\xBCs", 1e3}};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Only zero needs no unit: 0.5 might mean half, or half a percent.
std::optional<double> quantity(string_view word, std::span<const Unit> units, double most) {
  if (word.empty() || !(is_digit(word[0]) || word[0] == '.')) return {};
  double number = 0;
  const auto [rest, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc{}) return {};
  const string_view suffix = trimmed(word.substr(rest - word.data()));
  if (number == 0 && suffix.empty()) return 0;
  for (const Unit& unit : units) {
    if (same_word(suffix, unit.suffix) && number * unit.factor <= most) return number * unit.factor;
  }
  return {};
}

template <double Faults::*kChance>
bool parse_chance(string_view word, Faults& into) {
  const std::optional<double> percent = quantity(word, kPercent, 100);
  into.*kChance = percent.value_or(0) / 100;
  return percent.has_value();
}

bool parse_delay(string_view word, Faults& into) {
  const std::optional<double> time = quantity(word, kTimes, Faults::kLongestDelay);
  into.delay = static_cast<std::uint64_t>(std::llround(time.value_or(0)));
  return time.has_value();
}

bool parse_whole(string_view word, std::uint64_t& into) {
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, into);
  return error == std::errc{} && stop == end;
}

struct Fault {
  string_view name;
  string_view accepts;
  bool (*parse)(string_view word, Faults& into);
};

constexpr string_view kChance = "a percentage from 0% to 100%, as in 0.5%";
constexpr Fault kFaults[] = {
    {"loss", kChance, parse_chance<&Faults::loss>},
    {"delay", "a time of up to 10s with its unit, as in 500us or 2ms", parse_delay},
    {"reorder", kChance, parse_chance<&Faults::reorder>},
    {"duplicate", kChance, parse_chance<&Faults::duplicate>},
    {"cut", "a number of messages, as in 1000",
     [](string_view word, Faults& into) { return parse_whole(word, into.cut.emplace()); }},
    {"seed", "a whole number, as in 7",
     [](string_view word, Faults& into) { return parse_whole(word, into.seed); }},
};

// A blank ends an item only if a name and its `=` come next, since "2 ms" is one value.
bool ends_item(string_view list, std::size_t start, std::size_t at) {
  if (list[at] == ',' || list[at] == ';') {
    return at + 1 == list.size() || at == start || !is_digit(list[at - 1]) ||
           !is_digit(list[at + 1]);
  }
  if (kBlanks.find(list[at]) == string_view::npos || at + 1 == list.size() ||
      kBlanks.find(list[at + 1]) != string_view::npos) {
    return false;
  }
  const std::size_t name_end = list.find_first_of("=,; \t\r\n", at + 1);
  const std::size_t next = list.find_first_not_of(kBlanks, name_end);
  return name_end != at + 1 && next != string_view::npos && list[next] == '=';
}

std::vector<string_view> items_of(string_view list) {
  std::vector<string_view> items;
  for (std::size_t start = 0, at = 0; at <= list.size(); ++at) {
    if (at != list.size() && !ends_item(list, start, at)) continue;
    const string_view item = trimmed(list.substr(start, at - start));
    if (!item.empty()) items.push_back(item);
    start = at + 1;
  }
  return items;
}

std::string sentence(std::initializer_list<string_view> pieces) {
  std::string text;
  for (const string_view piece : pieces) text += piece;
  return text;
}

// Not by printf, which follows the program's locale.
std::string number_text(double number) {
  std::array<char, 32> digits;
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, 12).ptr};
}

}  // namespace

std::string parse_faults(string_view list, Faults& into) {
  const std::vector<string_view> items = items_of(list);
  if (items.empty()) return "name a fault, as in loss=1%, or say off";
  Faults parsed;
  std::array<bool, std::size(kFaults)> given{};
  for (const string_view item : items) {
    if (items.size() == 1 && (same_word(item, "off") || same_word(item, "none"))) break;
    const std::size_t equals = std::min(item.find('='), item.size());
    const string_view name = trimmed(item.substr(0, equals));
    const string_view word = trimmed(item.substr(std::min(equals + 1, item.size())));
    const auto* const fault =
        std::ranges::find_if(kFaults, [&](const Fault& f) { return same_word(f.name, name); });
    if (fault == std::end(kFaults)) {
      return sentence(
          {"\"", item,
           "\" is not a fault: use loss=, delay=, reorder=, duplicate=, cut= or seed="});
    }
    if (std::exchange(given[fault - kFaults], true)) {
      return sentence({fault->name, " is given twice"});
    }
    if (!fault->parse(word, parsed)) {
      const bool has_comma = word.find(',') != string_view::npos;
      return sentence(
          {fault->name, " takes ", fault->accepts, ", not \"", word, "\"",
           has_comma ? ": write decimals with a point, and thousands with no comma" : ""});
    }
  }
  into = parsed;
  return {};
}

std::string to_text(const Faults& faults) {
  std::string text;
  const auto add = [&](string_view name, double number, string_view unit) {
    if (number > 0) text += sentence({name, "=", number_text(number), unit, ","});
  };
  add("loss", faults.loss * 100, "%");
  add("delay", static_cast<double>(faults.delay) / 1e6, "ms");
  add("reorder", faults.reorder * 100, "%");
  add("duplicate", faults.duplicate * 100, "%");
  if (faults.cut) text += "cut=" + std::to_string(*faults.cut) + ',';
  return text + "seed=" + std::to_string(faults.seed);
}

}  // namespace anyverbs
