// The settings, the list of faults and the choice of devices. An input is an environment, with a
// zero after each variable.
#include "support/settings.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "support/device_choice.h"
#include "support/words.h"
#include "target.h"

namespace anyverbs::fuzz {
namespace {

using Strings = std::vector<std::string>;

Strings split(std::string_view text, std::string_view separator) {
  Strings parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + separator.size();
  }
  return parts;
}

Settings parse(const Strings& variables) {
  std::vector<const char*> environment;
  for (const std::string& variable : variables) environment.push_back(variable.c_str());
  environment.push_back(nullptr);
  return parse_settings(environment.data());
}

// What a value's case has no say in, and what keeps it.
auto choices_in(const Settings& s) {
  return std::tie(s.port, s.log, s.link, s.zero_copy, s.kernel_copy, s.raw, s.sysfs, s.nd_catalog,
                  s.nd_immediate, s.nd_wait_for_receive, s.faults);
}
auto names_in(const Settings& s) { return std::tie(s.devices, s.nd_providers, s.capture); }

bool same(const Settings& left, const Settings& right) {
  return choices_in(left) == choices_in(right) && names_in(left) == names_in(right);
}

// Returns whether it is valid.
bool check_variable(const std::string& variable) {
  const Settings alone = parse({variable});
  const std::size_t equals = variable.find('=');
  if (equals == std::string::npos) return true;
  const std::string name{trimmed(variable.substr(0, equals))};
  const std::string value{trimmed(variable.substr(equals + 1))};
  require(alone.error.empty() || same(alone, {}), "a bad value changed a setting");
  require(alone.error.empty() || alone.error.starts_with(name), "an error names no variable");

  const bool has_quotes = value.starts_with('"') || value.starts_with('\'');
  const Settings untidy =
      parse({name + " =\t" + (has_quotes ? value : "\" " + value + '"') + " \r\n"});
  require(same(untidy, alone) && untidy.error == alone.error, "blanks or quotes changed a value");

  std::string capitals = value;
  for (char& letter : capitals) letter -= letter >= 'a' && letter <= 'z' ? 'a' - 'A' : 0;
  const Settings shouted = parse({name + '=' + capitals});
  require(choices_in(shouted) == choices_in(alone) && shouted.error.empty() == alone.error.empty(),
          "case changed a value");
  return alone.error.empty();
}

void check_faults(const Faults& faults) {
  Faults again;
  require(parse_faults(to_text(faults), again).empty(), "faults in words cannot be read back");
  for (double Faults::*const chance : {&Faults::loss, &Faults::reorder, &Faults::duplicate}) {
    require(faults.*chance >= 0 && faults.*chance <= 1, "a chance is not from 0 to 1");
    require(std::abs(again.*chance - faults.*chance) < 1e-11, "a chance changed in words");
  }
  require(faults.delay <= Faults::kLongestDelay, "a delay is past the limit");
  require(again.delay == faults.delay && again.cut == faults.cut && again.seed == faults.seed,
          "faults changed in words");
}

void check_choice(const Strings& words, std::span<const DeviceName> present) {
  const DeviceChoice choice = choose_devices(words, present);
  const std::set<std::size_t> chosen(choice.chosen.begin(), choice.chosen.end());
  require(chosen.size() == choice.chosen.size(), "a device was chosen twice");
  require(chosen.empty() || *chosen.rbegin() < present.size(),
          "a device that is absent was chosen");
  require(!chosen.empty() || words.empty() || !choice.complaint.empty(),
          "no device was chosen, and nothing says why");
  for (std::size_t at = 0; at < present.size(); ++at) {
    const bool named = std::count(words.begin(), words.end(), present[at].name) != 0;
    require(chosen.contains(at) || !(named || words.empty()),
            "a device that was named is left out");
    require(!chosen.contains(at) || !rules_out(words, present[at].kind),
            "a device was chosen from a kind that is not looked for");
  }
}

// The complaint about a name lists all the right ones, so a new setting is tried at once.
const Strings& setting_names() {
  static const Strings names = [] {
    const std::string error = parse({"ANYVERBS_=1"}).error;
    return split(error.substr(error.find("ANYVERBS_", 1)), ", ");
  }();
  return names;
}

const Strings& words_of_values() {
  static const Strings words = split(
      "0|1|on|No|true|4791|65535|65536|18446744073709551615|-|+|.|e|e-320|0x|nan|udp|auto|debug|"
      "warning|off|none|soft|card|system|netdirect|av_lo|AV_LO|mlx5_0|a.dll|,|;| |\r\n|\"|'|=|%|"
      "s|ms|us|\xC2\xB5s|loss=|delay=|reorder=|duplicate=|cut=|seed=|loss=1%|delay=2 ms|,cut=9",
      "|");
  return words;
}

}  // namespace

void run(std::span<const std::byte> input) {
  const std::string_view text{reinterpret_cast<const char*>(input.data()), input.size()};
  const Strings variables = split(text, {"\0", 1});
  const Settings all = parse(variables);
  bool valid = true;
  for (const std::string& variable : variables) valid &= check_variable(variable);
  require(all.error.empty() == valid, "one variable hid another's mistake, or made one");
  require(all.port != 0, "the port is zero");
  for (const Strings* const names : {&all.devices, &all.nd_providers}) {
    for (const std::string& name : *names) {
      require(!name.empty() && name == trimmed(name), "a name is empty, or has blanks round it");
    }
  }
  check_faults(all.faults);

  constexpr DeviceName kPresent[] = {{"av_lo", DeviceKind::kSoft},
                                     {"av_Lo", DeviceKind::kSoft},
                                     {"mlx5_0", DeviceKind::kSystem},
                                     {"nd_0", DeviceKind::kNetDirect}};
  check_choice(all.devices, {kPresent, input.size() % (std::size(kPresent) + 1)});
}

void vary(Data& input, Random& random) {
  const auto one_of = [&](const Strings& words) { return words[random.below(words.size())]; };
  std::string added = one_of(words_of_values());
  std::size_t at = random.percent(50) ? input.size() : random.below(input.size() + 1);
  if (input.empty() || random.percent(20)) {
    if (random.percent(70)) input.clear();
    added = (input.empty() ? "" : std::string(1, '\0')) + one_of(setting_names()) + '=' + added;
    at = input.size();
  }
  const std::span bytes = std::as_bytes(std::span{added});
  input.insert(input.begin() + at, bytes.begin(), bytes.end());
}

}  // namespace anyverbs::fuzz
