// `anyverbs run`.
#include <filesystem>

#include "capture/file.h"
#include "commands.h"
#include "launch/launch.h"
#include "support/log.h"
#include "support/settings.h"
#include "support/words.h"

namespace anyverbs::cli {
namespace {

// Returns what is wrong, or nothing. The program would find out only at its first verbs call.
std::string start_capture(const std::string& name) {
  // The program may change its folder.
  const std::u8string absolute =
      std::filesystem::absolute(std::u8string{name.begin(), name.end()}).u8string();
  const std::string path{absolute.begin(), absolute.end()};
  if (trimmed(path) != path) return "cannot capture to \"" + name + "\": it ends with a blank";
  const Result<capture::File> file = capture::File::open(path);
  if (!file) return "cannot capture to " + name + ": " + file.error().reason;
  if (file->had_frames()) log(LogLevel::kWarn, "adding to the earlier capture in %s", name.c_str());
  os::set_environment("ANYVERBS_CAPTURE", path);
  return {};
}

}  // namespace

int run(const std::vector<std::string>& command, const RunOptions& options) {
  // The library would refuse too, but many programs report that as "no devices found".
  std::string mistake = settings().error;
  const std::string& capture = options.capture.empty() ? settings().capture : options.capture;
  if (mistake.empty() && !capture.empty()) mistake = start_capture(capture);
  if (!mistake.empty()) {
    complain(mistake);
    return static_cast<int>(os::LaunchFault::kOurs);
  }
  if (options.zero_copy) os::set_environment("ANYVERBS_ZERO_COPY", "1");
  if (!options.datagrams.empty()) os::set_environment("ANYVERBS_DATAGRAMS", options.datagrams);
  if (options.faults) os::set_environment("ANYVERBS_FAULTS", to_text(*options.faults));

  const os::LaunchFailure failure = os::launch(
      command,
      {.sysfs = settings().sysfs, .nd_catalog = settings().nd_catalog, .sockets = options.sockets},
      [](const std::string& warning) { log(LogLevel::kWarn, "%s", warning.c_str()); });
  complain(failure.reason);
  return static_cast<int>(failure.fault);
}

}  // namespace anyverbs::cli
