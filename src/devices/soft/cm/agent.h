// This process's connection manager: the machine, joined to the links and to the port space.
// Every call needs the host's lock.
#pragma once

#include "cm/machine.h"
#include "soft/cm/adapters.h"
#include "soft/cm/outbox.h"
#include "soft/cm/port_space.h"
#include "soft/cm/router.h"
#include "soft/cm/wills.h"
#include "soft/host.h"
#include "soft/manager.h"
#include "soft/services.h"

namespace anyverbs::soft {

class Agent final : public Manager, private cm::Surroundings {
 public:
  // The host must have started.
  static Agent& of(Host& host) { return static_cast<Agent&>(*host.links().manager); }

  explicit Agent(Host& host);

  cm::Machine& machine() { return machine_; }
  PortSpace& ports() { return ports_; }
  Adapters& adapters() { return adapters_; }
  // For lines about peers that do not answer.
  LogLimit& silences() { return silences_; }

  // Each opens the RoCEv2 port if that is needed.
  Status prepare_to_reach(const wire::Route& route);
  Status prepare_to_listen(const IpAddress& address);

  // Requests from other hosts for the id then come straight here, past any stopped process.
  void serve(std::uint64_t service_id) { links_.port.steering().add_service(service_id); }
  void stop_serving(std::uint64_t service_id) { links_.port.steering().remove_service(service_id); }

  // For the relay: whether a letter that has come for the driver may go on, and one from it.
  bool admits_for_driver(const Letter& letter, const local::Inbound* stranger);
  void send_for_driver(const Letter& letter);

  void on_packet(const wire::Packet& packet, const wire::Route& route, bool from_wire) override;
  void on_peer_gone(std::uint32_t block) override;
  void on_established(std::uint32_t qp_number) override { machine_.on_first_data(qp_number); }
  void tidy(engine::Nanoseconds now) override;
  engine::Nanoseconds next_deadline() const override;
  void before_exit() override;

 private:
  void send(const wire::Route& route, const cm::Mad& mad) override;
  cm::Listener* find_listener(std::uint64_t service_id, const wire::Route& route) override;
  std::uint32_t propose_id() override;
  void on_change(const cm::Connection& connection) override;
  void on_overload(const char* reason) override;

  void send_within_host(const Letter& letter);
  bool speaks_for_itself(const local::Inbound& stranger, const Letter& letter,
                         const cm::Message& message);
  bool refuse_detour(const wire::Route& route, const cm::Message& message);
  void receive(const Letter& letter, const cm::Message& message, bool from_wire);
  void on_departure(std::uint32_t block);

  Host& host_;
  Links& links_;
  Services services_;
  LogLimit complaints_;
  LogLimit silences_;
  Adapters adapters_;
  Outbox outbox_;
  PortSpace ports_;
  Router router_;
  cm::Machine machine_;
  Wills wills_;
};

}  // namespace anyverbs::soft
