// The `anyverbs` command: reads its arguments and hands over to a subcommand.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "check.h"
#include "commands.h"
#include "doctor/doctor.h"
#include "perf/failure.h"
#include "perf/perf.h"
#include "stat/stat.h"
#include "support/settings.h"
#include "support/words.h"

namespace anyverbs::cli {
namespace {

constexpr int kUsageError = 2;

// How many of the words are ours. Whatever follows `run`'s program is that program's, even --help.
std::size_t own_words(const std::vector<std::string>& words) {
  if (words.size() < 2 || words[1] != "run") return words.size();
  bool options_ended = false;
  for (std::size_t at = 2; at < words.size(); ++at) {
    const std::string_view word = words[at];
    if (options_ended || !word.starts_with('-')) return at + 1;
    options_ended = word == "--";
    if (word == "--faults" || word == "--capture" || word == "--datagrams") ++at;
  }
  return words.size();
}

// An option whose value `take` parses and stores.
CLI::Option* add_value(CLI::App& command, const std::string& names, const char* placeholder,
                       const char* help, const std::function<void(const std::string&)>& take) {
  const auto parse = [take, name = names.substr(names.find(',') + 1)](const std::string& word) {
    try {
      take(word);
    } catch (const perf::Mistake& mistake) {
      throw CLI::ValidationError{name, mistake.what()};
    }
  };
  return command.add_option_function<std::string>(names, parse, help)->type_name(placeholder);
}

void describe_tests(CLI::App& command, perf::Options& to) {
  using namespace std::chrono_literals;
  using Word = const std::string&;
  constexpr std::uint64_t kMostMessages = 1'000'000'000'000;
  add_value(command, "-o,--op", "LIST",
            "send, write, read, fetch-add, compare-swap, ud, multicast, all [send,write,read]",
            [&](Word word) { to.operations = perf::parse_operations(word); })
      ->join(',');
  add_value(command, "-m,--measure", "LIST", "latency, bandwidth [both]", [&](Word word) {
    to.measures = perf::parse_measures(word);
  })->join(',');
  add_value(command, "-s,--size", "LIST",
            "Bytes, as 64,4k,1MiB; a range such as 8..1M doubles [64; for bandwidth 64k too]",
            [&](Word word) { to.sizes = perf::parse_sizes(word); })
      ->join(',');
  add_value(command, "-t,--duration", "TIME", "Of each test, as 500ms or 2s [1s]",
            [&](Word word) { to.duration = perf::parse_duration(word, 1ms, 1000h); });
  add_value(command, "-n,--count", "N", "End each test after so many messages",
            [&](Word word) { to.count = perf::parse_count(word, 1, kMostMessages); });
  add_value(command, "--depth", "N", "Requests in flight, for bandwidth [128; fewer above 128k]",
            [&](Word word) { to.depth = perf::parse_count(word, 1, perf::kMostDepth); });
  add_value(command, "--batch", "N", "Requests in one post, for bandwidth [1]",
            [&](Word word) { to.batch = perf::parse_count(word, 1, perf::kMostDepth); });
  add_value(command, "--rate", "N", "The most messages a second, for bandwidth",
            [&](Word word) { to.rate = perf::parse_count(word, 1, kMostMessages); });
  add_value(command, "--inline", "SIZE", "Send inline up to this size [256, if the device can]",
            [&](Word word) { to.inline_bytes = perf::parse_size(word, 0); });
  add_value(command, "--receivers", "N", "How many multicast receivers to start on this host [1]",
            [&](Word word) { to.receivers = perf::parse_count(word, 1, perf::kMostReceivers); });
  add_value(command, "--group", "ADDRESS", "The multicast group [chosen at random]",
            [&](Word word) { to.group = word; });
  add_value(
      command, "--timeout", "TIME", "Give up on a peer that is silent for so long [10s]",
      [&](Word word) { to.patience = perf::parse_duration(word, 100ms, perf::kMostPatience); });
  command.add_flag("--check", to.check, "Check every byte of every message, which slows the tests");
  command.add_flag("--mapped", to.mapped, "Use anyverbs_alloc, which peers on this host can map");
  command.add_flag("--json", to.json, "Print JSON instead of tables");
  command.add_flag_callback(
      "--progress", [&] { to.progress = true; }, "Show progress even if stderr is no terminal");
  command.add_flag_callback(
      "--no-progress", [&] { to.progress = false; }, "Do not show it even if it is");
}

CLI::App* describe_perf(CLI::App& app, perf::Options& to, std::vector<std::string>& addresses) {
  CLI::App& command = *app.add_subcommand("perf", "Measure latency, bandwidth and message rate");
  command
      .add_option(
          "ADDRESS", addresses,
          "A server, as HOST or HOST:PORT; several for multicast. With none, it starts its own")
      ->type_name("");
  describe_tests(command, to);
  const std::vector<CLI::Option*> for_clients = command.get_options(
      [&](const CLI::Option* option) { return option != command.get_help_ptr(); });

  add_value(command, "-p,--port", "PORT", "The server's rdmacm port [18520]",
            [&](const std::string& word) { to.port = perf::parse_count(word, 0, UINT16_MAX); });
  add_value(command, "-b,--bind", "ADDRESS", "This host's address, which chooses the device",
            [&](const std::string& word) { to.bind = word; });
  command.add_flag("--server", to.server, "Wait for clients, whose options drive both ends");
  command.add_flag("--once", to.once, "Exit after one client")->needs("--server");
  command.add_flag("--own-peer", to.own_peer)->needs("--server")->group("");

  command.callback([&to, &addresses, for_clients] {
    for (const CLI::Option* option : for_clients) {
      if (!to.server || option->count() == 0) continue;
      throw CLI::ValidationError{option->get_name(),
                                 "it is for the client, which drives the server"};
    }
    try {
      for (const std::string& word : addresses)
        to.servers.push_back(perf::parse_address(trimmed(word)));
      perf::check_together(to);
    } catch (const perf::Mistake& mistake) {
      throw CLI::ValidationError{mistake.what()};
    }
  });
  return &command;
}

CLI::App* describe_check(CLI::App& app, CheckOptions& to) {
  CLI::App& command = *app.add_subcommand("check", "Run the conformance suites on a device");
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    return command.add_option(name, value, help)->type_name(type);
  };
  add("--device", to.device, "NAME", "The device, as `anyverbs devices` names it");
  add("--provider", to.provider, "DLL", "A NetworkDirect provider, on Windows [its first adapter]");
  add("--only", to.only, "SUITE", "Run one suite")
      ->transform(CLI::IsMember({"verbs", "rdmacm"}, CLI::ignore_case));
  add_value(command, "--gid-index", "N", "The GID to use [the first that is an IP address]",
            [&](const std::string& word) { to.gid_index = perf::parse_count(word, 0, UINT8_MAX); });
  add("--address", to.address, "IP", "The device's address, for rdmacm [that GID]");
  add("--skip-verbs", to.verbs_skips, "FILE", "Tests that the device is known to fail, and why");
  add("--skip-rdmacm", to.rdmacm_skips, "FILE", "The same for the rdmacm suite");
  command.callback([&to] {
    if (to.device.empty() && to.provider.empty())
      throw CLI::RequiredError{"--device or --provider"};
  });
  return &command;
}

CLI::App* describe_run(CLI::App& app, RunOptions& to, std::string& program) {
  CLI::App& command = *app.add_subcommand("run", "Run a verbs program, unchanged");
  command.add_flag("--zero-copy", to.zero_copy,
                   "Move registered memory to where peers on this host can map it");
  command.add_flag("--sockets", to.sockets,
                   "Carry its TCP connections to other such programs over RDMA");
  add_value(command, "--datagrams", "LIST",
            "And its UDP, for these groups and ports: 239.1.2.3,239.1.2.4:5000,6000",
            [&](const std::string& list) {
              std::vector<DatagramName> names;
              if (!parse_datagram_names(list, names)) {
                throw perf::Mistake{"use " + std::string{kDatagramNames}};
              }
              to.datagrams = list;
              to.sockets = true;
            })
      ->join(',');
  add_value(command, "--faults", "LIST",
            "Disturb its packets: loss=1%,delay=2ms,reorder=1%,duplicate=1%,cut=1000,seed=7",
            [&](const std::string& list) {
              const std::string mistake = parse_faults(list, to.faults.emplace());
              if (!mistake.empty()) throw perf::Mistake{mistake};
            })
      ->join(',');
  add_value(command, "--capture", "FILE", "Record its packets for Wireshark",
            [&](const std::string& name) {
              if (name.empty() || name == "-") throw perf::Mistake{"it needs the name of a file"};
              to.capture = name;
            });
  command.add_option("PROGRAM", program, "The program, followed by its own arguments")->required();
  return &command;
}

CLI::App* describe_stat(CLI::App& app, stat::Options& to) {
  using namespace std::chrono_literals;
  CLI::App& command = *app.add_subcommand("stat", "Show what running programs' queue pairs do");
  const auto choose = [&](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      try {
        to.processes.insert(perf::parse_count(word, 1, UINT32_MAX));
      } catch (const perf::Mistake&) {
        throw CLI::ValidationError{"PID", word + " is no process id; with none, all are shown"};
      }
    }
  };
  command.add_option_function<std::vector<std::string>>("PID", choose, "Only these processes")
      ->type_name("");
  add_value(command, "-i,--interval", "TIME", "Over which rates are measured [1s]",
            [&](const std::string& word) { to.interval = perf::parse_duration(word, 10ms, 24h); });
  add_value(command, "-n,--count", "N", "Print so many reports [1; on a terminal, no end]",
            [&](const std::string& word) { to.count = perf::parse_count(word, 1, UINT32_MAX); });
  command.add_flag("--json", to.json, "Print each report as a line of JSON");
  return &command;
}

CLI::App* describe_doctor(CLI::App& app, doctor::Options& to,
                          std::pair<std::uint32_t, std::uint64_t>& parent) {
  using namespace std::chrono_literals;
  CLI::App& command = *app.add_subcommand("doctor", "Find what stops or slows traffic");
  add_value(command, "PEER", "", "Also check the way to this host, which needs a doctor too",
            [&](const std::string& word) {
              if (trimmed(word).empty()) throw perf::Mistake{"give a host's name or address"};
              const perf::Address address = perf::parse_address(trimmed(word));
              if (address.port)
                throw perf::Mistake{"give only the host; ANYVERBS_PORT is the port"};
              to.peer = address.host;
            });
  command.add_flag("--listen", to.listen, "Then answer the doctors of other hosts")
      ->excludes("PEER");
  add_value(command, "--timeout", "TIME",
            "How long to wait for the peer [10s], or to listen [10min]",
            [&](const std::string& word) { to.timeout = perf::parse_duration(word, 100ms, 24h); });
  command.add_option("--copy-from", parent)->group("");
  return &command;
}

int parse_and_run(const std::vector<std::string>& words) {
  CLI::App app{"Runs RDMA verbs programs with no card, kernel module or root.", "anyverbs"};
  app.set_version_flag("--version", "anyverbs " ANYVERBS_VERSION);
  app.require_subcommand(0, 1);
  app.allow_windows_style_options(false);  // A path may begin with a slash there too.

  std::string program;
  RunOptions running;
  CLI::App* const run_command = describe_run(app, running, program);

  bool as_json = false;
  CLI::App* const devices_command =
      app.add_subcommand("devices", "List the devices and their GIDs");
  devices_command->add_flag("--json", as_json, "Print JSON instead of a table");

  stat::Options watching;
  CLI::App* const stat_command = describe_stat(app, watching);

  doctor::Options examining;
  std::pair<std::uint32_t, std::uint64_t> parent;
  CLI::App* const doctor_command = describe_doctor(app, examining, parent);

  std::string nd_action;
  CLI::App* const nd_command =
      app.add_subcommand("nd", "Manage our NetworkDirect provider in the Winsock catalog");
  nd_command->add_option("ACTION", nd_action, "The first two need an administrator")
      ->required()
      ->check(CLI::IsMember({"install", "uninstall", "list"}));
  if (!kHasNetworkDirect) nd_command->group("");

  CLI::App* const relay_command =
      app.add_subcommand("relay", "Carry the packets of the driver anyverbs.sys");
  relay_command->footer("It needs an administrator, and runs until Ctrl-C.");
  if (!kHasRelay) relay_command->group("");

  perf::Options measuring;
  std::vector<std::string> addresses;
  CLI::App* const perf_command = describe_perf(app, measuring, addresses);

  CheckOptions checking;
  CLI::App* const check_command = describe_check(app, checking);

  const std::size_t ours = own_words(words);
  try {
    // CLI11 takes them last first, and without the command's name.
    if (ours > 1) app.parse(std::vector<std::string>(words.rend() - ours, words.rend() - 1));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }

  if (*run_command) return run({words.begin() + (ours - 1), words.end()}, running);
  if (*devices_command) return devices(as_json);
  if (*stat_command) return stat::run(watching);
  if (parent.first != 0) return doctor::try_kernel_copy(parent.first, parent.second);
  if (*doctor_command) return doctor::run(examining);
  if (*nd_command) return nd(nd_action);
  if (*relay_command) return run_relay();
  if (*check_command) return check(checking);
  if (*perf_command) {
    if (!settings().error.empty()) throw std::runtime_error{settings().error};
    return measuring.server ? perf::run_server(measuring) : perf::run_client(measuring);
  }
  std::fputs(app.help().c_str(), stderr);
  return kUsageError;
}

}  // namespace

// On a Windows console, only {fmt} shows UTF-8 rightly.
void say(std::string_view line) {
  fmt::print("{}\n", line);
  if (std::fflush(stdout) != 0) throw std::runtime_error{"cannot write to standard output"};
}

void complain(std::string_view message) try {
  fmt::print(stderr, "anyverbs: {}\n", message);
  std::fflush(stderr);
} catch (const std::system_error&) {
  // There is nowhere left to say so.
}

int dispatch(const std::function<std::vector<std::string>()>& arguments) try {
  return parse_and_run(arguments());
} catch (const std::exception& error) {
  complain(error.what());
  return EXIT_FAILURE;
}

}  // namespace anyverbs::cli
