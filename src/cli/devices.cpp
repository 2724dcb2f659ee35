// `anyverbs devices`.
#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>

#include "commands.h"
#include "inventory.h"
#include "json.h"
#include "support/settings.h"
#include "table.h"

namespace anyverbs::cli {
namespace {

// One row per address. Neighbouring indexes that hold the same one share a row.
void add_rows(const DeviceInfo& device, const PortInfo& port, std::vector<Row>& rows) {
  Row row{device.name,
          device.kind,
          std::to_string(port.number),
          port.state,
          std::to_string(port.mtu_bytes),
          "-",
          "-"};
  if (port.gids.empty()) rows.push_back(row);
  for (auto first = port.gids.begin(); first != port.gids.end();) {
    auto last = first;
    while (last + 1 != port.gids.end() && last[1].index == last->index + 1 &&
           last[1].address == first->address && last[1].type == first->type) {
      ++last;
    }
    row[5] = first == last ? std::to_string(first->index)
                           : fmt::format("{}-{}", first->index, last->index);
    row[6] = first->address + (first->type == "RoCEv1" ? " (RoCEv1)" : "");
    rows.push_back(row);
    row = Row(row.size());
    first = last + 1;
  }
}

void print_table(const std::vector<DeviceInfo>& devices) {
  std::vector<Row> rows{{"DEVICE", "KIND", "PORT", "STATE", "MTU", "GID", "ADDRESS"}};
  for (const DeviceInfo& device : devices) {
    for (const PortInfo& port : device.ports) add_rows(device, port, rows);
    if (!device.error.empty()) complain(device.name + ": " + device.error);
  }

  for (const std::string& line : aligned(rows)) fmt::print("{}\n", line);
}

}  // namespace

int devices(bool as_json) {
  if (!settings().error.empty()) {
    complain(settings().error);
    return EXIT_FAILURE;
  }
  const std::vector<DeviceInfo> found = take_inventory();
  // Of a choice that leaves none, the library has complained.
  if (found.empty() && settings().devices.empty())
    complain("no devices: no network interface is up with an address");
  if (as_json) {
    fmt::print("{}\n", to_json(found));
  } else if (!found.empty()) {
    print_table(found);
  }
  if (std::fflush(stdout) == 0) {
    return found.empty() && !settings().devices.empty() ? EXIT_FAILURE : EXIT_SUCCESS;
  }
  complain("cannot write to standard output");
  return EXIT_FAILURE;
}

}  // namespace anyverbs::cli
