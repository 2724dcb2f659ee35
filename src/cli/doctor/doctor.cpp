#include "doctor.h"

#include <set>
#include <thread>

#include "../perf/options.h"
#include "capture/file.h"
#include "launch/launch.h"
#include "launch/system.h"
#include "os/interfaces.h"
#include "path.h"
#include "support/settings.h"
#include "this_host.h"

namespace anyverbs::cli::doctor {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostCallersShown = 1000;

void check_settings(Findings& findings) {
  // Another process, since this one will look at every soft device whatever the setting says.
  if (!settings().devices.empty() && os::Twin{{"devices", "--json"}}.read_line(30s) != "[") {
    findings.stops("settings", "ANYVERBS_DEVICES leaves programs no device",
                   "Unset it, or choose among those that `anyverbs devices` then lists.");
  }
  if (const std::string& path = settings().capture; !path.empty()) {
    if (const Result<capture::File> file = capture::File::open(path); !file) {
      findings.stops("settings", fmt::format("cannot capture to {}: {}", path, file.error().reason),
                     "Mend or unset ANYVERBS_CAPTURE. Until then, no soft device opens.");
    }
  }
  if (settings().taps_packets()) {
    findings.slows("settings", "ANYVERBS_FAULTS or ANYVERBS_CAPTURE is set",
                   "Unset them outside tests: every packet takes the slow way.");
  }
  if (settings().link == LinkChoice::kUdp) {
    findings.slows("settings", "ANYVERBS_LINK sends even this host's traffic over UDP",
                   "Unset it outside tests.");
  }
}

// Our libraries have yet to read these. What they would log, the doctor says better.
void prepare_libraries() {
  os::set_environment("ANYVERBS_DEVICES", "soft");
  os::set_environment("ANYVERBS_FAULTS", "off");
  os::set_environment("ANYVERBS_CAPTURE", "");
  if (settings().log < LogLevel::kInfo) os::set_environment("ANYVERBS_LOG", "off");
}

void answer_others(std::chrono::nanoseconds time, Sightings& sightings) {
  say(fmt::format("Listening for {}. On the other host, run: anyverbs doctor THIS-HOST",
                  perf::duration_text(time)));
  std::set<IpAddress> callers;
  for (const auto end = std::chrono::steady_clock::now() + time;
       std::chrono::steady_clock::now() < end;) {
    const std::optional<probe::Sighting> seen = sightings.next();
    if (!seen) {
      std::this_thread::sleep_for(20ms);
    } else if (callers.size() < kMostCallersShown && callers.insert(seen->source).second) {
      say(fmt::format("A probe came from {}.", os::to_text(seen->source).data()));
    }
  }
  if (callers.empty()) say("No probe came.");
}

}  // namespace

int run(const Options& options) {
  Findings findings;
  if (!settings().error.empty()) {
    findings.stops("settings", settings().error, "Programs find no device until that is mended.");
    return findings.exit_status();
  }
  std::optional<Sightings> sightings;
  if (options.listen || !options.peer.empty()) sightings.emplace(settings().port);

  check_settings(findings);
  check_kernel_copy(findings);
  prepare_libraries();
  check_devices(findings);
  check_buffers(findings);
  const OpenPort port{findings};
  if (sightings && port.usable()) {
    if (options.listen) {
      answer_others(options.timeout.value_or(10min), *sightings);
    } else {
      check_path(options.peer, options.timeout.value_or(10s), *sightings, findings);
    }
  }
  return findings.exit_status();
}

}  // namespace anyverbs::cli::doctor
