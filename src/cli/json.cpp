#include "json.h"

#include <nlohmann/json.hpp>

#include "support/counter_names.h"

namespace anyverbs::cli {
namespace {

using Json = nlohmann::ordered_json;

// An interface's name need not be UTF-8.
std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json port_json(const PortInfo& port) {
  Json gids = Json::array();
  for (const GidInfo& gid : port.gids) {
    gids.push_back({{"index", gid.index}, {"address", gid.address}, {"type", gid.type}});
  }
  return {{"port", port.number},
          {"state", port.state},
          {"link_layer", port.link_layer},
          {"mtu", port.mtu_bytes},
          {"gids", gids}};
}

Json end_json(const perf::End& end) {
  Json json{{"address", end.address}, {"device", end.limits.device}, {"mtu", end.limits.mtu_bytes}};
  if (end.port != 0) json["port"] = end.port;
  return json;
}

Json latency_json(const perf::Latency& latency) {
  return {{"min", latency.min},   {"p50", latency.p50}, {"p90", latency.p90},  {"p99", latency.p99},
          {"p999", latency.p999}, {"max", latency.max}, {"mean", latency.mean}};
}

void add_rates(Json& json, double per_second, std::uint32_t size) {
  json["messages_per_second"] = per_second;
  json["bytes_per_second"] = per_second * size;
}

Json result_json(const perf::Result& result) {
  const perf::Trial& trial = result.trial;
  const bool streams = trial.measure == perf::Measure::kBandwidth;
  Json json{{"operation", name(trial.operation)},
            {"measure", name(trial.measure)},
            {"size", trial.size},
            {"inline", trial.inlined},
            {"checked", trial.check},
            {"route", result.route.empty() ? Json{} : Json(result.route)},
            {"messages", result.messages},
            {"seconds", result.seconds}};
  if (streams) {
    json["depth"] = trial.depth;
    json["batch"] = result.batch;
    add_rates(json, result.per_second(), trial.size);
  } else {
    json["round_trips_per_sample"] = fetches(trial.operation) ? 1.0 : 0.5;
    json["latency_us"] = result.latency ? latency_json(*result.latency) : Json{};
  }
  if (!is_datagram(trial.operation)) return json;

  if (!trial.group.empty()) json["group"] = trial.group;
  if (streams) json["sent_per_second"] = result.sent_per_second();
  if (!streams) json["unanswered"] = result.unanswered();
  for (const perf::Reception& reception : result.receptions) {
    Json receiver{{"received", reception.received},
                  {"lost", result.messages - reception.received},
                  {"duplicates", reception.duplicates}};
    if (streams) add_rates(receiver, reception.per_second(), trial.size);
    json["receivers"].push_back(receiver);
  }
  return json;
}

Json counters_json(const auto& counters, const auto& names) {
  Json json;
  for (const auto& [name, field] : names) json[name] = counters.*field;
  return json;
}

Json error_json(const std::optional<stat::Trouble>& error) {
  if (!error) return {};
  return {{"qp", error->qp_number}, {"text", error->text}, {"seconds_ago", error->seconds_ago}};
}

Json queue_pair_json(const stat::QueuePair& qp) {
  const status::QueuePair& told = qp.told;
  const auto if_connected = [&](const Json& value) { return qp.route.empty() ? Json{} : value; };
  const auto if_known = [](std::uint64_t number) { return number == 0 ? Json{} : Json(number); };
  Json drops = Json::array();
  for (const stat::Trouble& each : qp.drops) {
    drops.push_back(
        {{"reason", each.text}, {"count", each.count}, {"seconds_ago", each.seconds_ago}});
  }
  return {{"qp", told.number},
          {"type", qp.type()},
          {"state", qp.state()},
          {"link", if_connected(qp.link())},
          {"route", if_connected(qp.route)},
          {"address", if_connected(qp.source)},
          {"peer_address", if_connected(qp.destination)},
          {"peer_qp", if_connected(told.remote_number)},
          {"mtu", if_connected(told.path_mtu)},
          {"unfinished_sends", told.unfinished_sends},
          {"window_bytes", if_known(told.congestion_window)},
          {"round_trip_ns", if_known(told.round_trip)},
          {"per_second",
           {{"messages_sent", qp.rates.messages_sent},
            {"bytes_sent", qp.rates.bytes_sent},
            {"messages_received", qp.rates.messages_received},
            {"bytes_received", qp.rates.bytes_received},
            {"packets_resent", qp.rates.packets_resent}}},
          {"counters", counters_json(told.counters, kQpCounters)},
          {"drops", drops},
          {"last_error", error_json(qp.error)}};
}

Json process_json(const stat::Process& process) {
  const Json id = process.id != 0 ? Json(process.id) : Json{};
  if (!process.problem.empty()) return {{"pid", id}, {"error", process.problem}};
  Json queue_pairs = Json::array();
  for (const auto& [number, qp] : process.queue_pairs) queue_pairs.push_back(queue_pair_json(qp));
  return {{"pid", id},
          {"program", process.program},
          {"faults", process.faults.empty() ? Json{} : Json(process.faults)},
          {"capturing", process.captures},
          {"counters", counters_json(process.device, kDeviceCounters)},
          {"last_error", error_json(process.last_error)},
          {"queue_pairs", queue_pairs}};
}

}  // namespace

std::string to_json(const stat::Report& report) {
  Json processes = Json::array();
  for (const stat::Process& process : report.processes) processes.push_back(process_json(process));
  return dump({{"time", report.time}, {"processes", processes}, {"hidden", report.hidden}}, -1);
}

std::string to_json(const std::vector<DeviceInfo>& devices) {
  Json list = Json::array();
  for (const DeviceInfo& device : devices) {
    Json ports = Json::array();
    for (const PortInfo& port : device.ports) ports.push_back(port_json(port));
    list.push_back(
        {{"name", device.name}, {"kind", device.kind}, {"guid", device.guid}, {"ports", ports}});
    if (!device.error.empty()) list.back()["error"] = device.error;
  }
  return dump(list);
}

std::string to_json(const perf::Run& run) {
  Json json{{"client", run.client ? end_json(*run.client) : Json{}},
            {"servers", Json::array()},
            {"results", Json::array()}};
  for (const perf::End& server : run.servers) json["servers"].push_back(end_json(server));
  for (const perf::Result& result : run.results) json["results"].push_back(result_json(result));
  if (!run.error.empty()) json["error"] = run.error;
  return dump(json);
}

}  // namespace anyverbs::cli
