#include "support/settings.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "support/host.h"
#include "support/words.h"

namespace anyverbs {
namespace {

using std::string_view;

// cmd.exe and Docker's --env-file leave the quotes of NAME="value" in the value.
string_view unquoted(string_view text) {
  const bool is_quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

template <class T>
bool choose(string_view word, std::initializer_list<std::pair<string_view, T>> choices, T& value) {
  for (const auto& [name, choice] : choices) {
    if (!same_word(word, name)) continue;
    value = choice;
    return true;
  }
  return false;
}

bool parse_switch(string_view word, bool& value) {
  return choose(word, {{"1", true}, {"on", true}, {"yes", true}, {"true", true}}, value) ||
         choose(word, {{"0", false}, {"off", false}, {"no", false}, {"false", false}}, value);
}

bool parse_port(string_view word, Settings& into) {
  return parse_number<std::uint16_t>(word, 1, UINT16_MAX, into.port);
}

bool parse_spin(string_view word, Settings& into) {
  return parse_number<std::uint32_t>(word, 0, 1'000'000'000, into.socket_spin);
}

bool parse_protocol(string_view word, Settings& into) {
  return choose(word, {{"rsockets", false}, {"rsocket", false}, {"sdp", true}}, into.sdp);
}

bool parse_log(string_view word, Settings& into) {
  return choose(word,
                {{"off", LogLevel::kOff},
                 {"error", LogLevel::kError},
                 {"warn", LogLevel::kWarn},
                 {"warning", LogLevel::kWarn},
                 {"info", LogLevel::kInfo},
                 {"debug", LogLevel::kDebug}},
                into.log);
}

bool parse_link(string_view word, Settings& into) {
  return choose(word, {{"auto", LinkChoice::kAuto}, {"udp", LinkChoice::kUdp}}, into.link);
}

// No device's name holds a blank. Each may have quotes of its own.
bool parse_devices(string_view list, Settings& into) {
  constexpr string_view kSeparators = ",; \t\r\n\"";
  into.devices.clear();
  for (std::size_t start = list.find_first_not_of(kSeparators); start != string_view::npos;) {
    const std::size_t end = list.find_first_of(kSeparators, start);
    into.devices.emplace_back(list.substr(start, end - start));
    start = list.find_first_not_of(kSeparators, end);
  }
  return !into.devices.empty();
}

// As in PATH, semicolons part the files, and quotes are no part of a name.
bool parse_providers(string_view list, Settings& into) {
  std::string bare{list};
  std::erase(bare, '"');
  into.nd_providers.clear();
  for (std::size_t start = 0; start < bare.size();) {
    const std::size_t end = std::min(bare.find(';', start), bare.size());
    const string_view name = trimmed(string_view{bare}.substr(start, end - start));
    if (!name.empty()) into.nd_providers.emplace_back(name);
    start = end + 1;
  }
  return !into.nd_providers.empty();
}

bool parse_capture(string_view path, Settings& into) {
  into.capture = path;
  return true;
}

std::string explain_faults(string_view list) {
  Faults unused;
  return parse_faults(list, unused);
}

struct Variable {
  string_view name;
  string_view accepts;
  bool (*parse)(string_view word, Settings& into);
  std::string (*explain)(string_view word) = nullptr;  // Says more than `accepts` could.
};

constexpr string_view kPrefix = "ANYVERBS_";
constexpr string_view kSwitch = "1 or 0 (also on or off, yes or no, true or false)";
constexpr Variable kVariables[] = {
    {"ANYVERBS_PORT", "a UDP port from 1 to 65535", parse_port},
    {"ANYVERBS_LOG", "off, error, warn, info or debug", parse_log},
    {"ANYVERBS_DEVICES", "names of devices, card or soft, with commas between", parse_devices},
    {"ANYVERBS_LINK", "auto or udp", parse_link},
    {"ANYVERBS_ZERO_COPY", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.zero_copy); }},
    {"ANYVERBS_KERNEL_COPY", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.kernel_copy); }},
    {"ANYVERBS_SHARE_PORT", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.share_port); }},
    {"ANYVERBS_RAW", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.raw); }},
    {"ANYVERBS_ND_CATALOG", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.nd_catalog); }},
    {"ANYVERBS_SYSFS", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.sysfs); }},
    {"ANYVERBS_ND_PROVIDER", "the paths of DLLs, with semicolons between", parse_providers},
    {"ANYVERBS_ND_IMMEDIATE", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.nd_immediate); }},
    {"ANYVERBS_ND_WAIT_FOR_RECEIVE", kSwitch,
     [](string_view word, Settings& into) { return parse_switch(word, into.nd_wait_for_receive); }},
    {"ANYVERBS_STREAM_PROTOCOL", "rsockets or sdp", parse_protocol},
    {"ANYVERBS_SOCKET_SPIN", "a number of microseconds from 0 to 1000000000", parse_spin},
    {"ANYVERBS_DATAGRAMS", kDatagramNames,
     [](string_view list, Settings& into) { return parse_datagram_names(list, into.datagrams); }},
    {"ANYVERBS_FAULTS", "",
     [](string_view list, Settings& into) { return parse_faults(list, into.faults).empty(); },
     explain_faults},
    {"ANYVERBS_CAPTURE", "the path of a file", parse_capture},
};

// All mistakes are reported together, so that one round of editing mends them.
void complain(Settings& into, std::initializer_list<string_view> pieces) {
  if (!into.error.empty()) into.error += "; ";
  for (const string_view piece : pieces) into.error += piece;
}

void complain_of_name(Settings& into, string_view name) {
  complain(into, {name, " is not a setting: the settings are "});
  for (const Variable& variable : kVariables) {
    if (&variable != kVariables) into.error += ", ";
    into.error += variable.name;
  }
}

void apply(string_view assignment, Settings& into) {
  const std::size_t equals = assignment.find('=');
  if (equals == string_view::npos) return;
  const string_view name = trimmed(assignment.substr(0, equals));
  const string_view word = unquoted(trimmed(assignment.substr(equals + 1)));
  if (word.empty()) return;  // `NAME= program` is how people unset a variable for one command.

  const auto* const variable =
      std::ranges::find_if(kVariables, [&](const Variable& v) { return same_word(v.name, name); });
  if (variable == std::end(kVariables)) {
    if (name.starts_with(kPrefix)) complain_of_name(into, name);
  } else if (!variable->parse(word, into)) {
    complain(into, {name, "=\"", word, "\" is not valid: ",
                    variable->explain != nullptr ? variable->explain(word)
                                                 : "use " + std::string{variable->accepts}});
  }
}

}  // namespace

Settings parse_settings(const char* const* environment) {
  Settings parsed;
  for (; *environment != nullptr; ++environment) apply(*environment, parsed);
  return parsed;
}

const Settings& settings() {
  // Never destroyed: threads and exit handlers may log after static destructors have run.
  static const union Kept {
    Kept() : value{parse_settings(host::environment())} {}
    ~Kept() {}
    Settings value;
  } kept;
  return kept.value;
}

}  // namespace anyverbs
