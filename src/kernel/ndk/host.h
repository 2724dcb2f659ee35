// The engine, the connection manager and the thread that keeps their time, behind one spin lock.
#pragma once

#include "cm/machine.h"
#include "engine/engine.h"
#include "ndk/links.h"
#include "ndk/object.h"
#include "ndk/ports.h"
#include "ndk/randomness.h"

namespace anyverbs::ndk {

class Host final : public Provider, public Pooled, engine::Observer, cm::Surroundings {
 public:
  // Holds the lock. At its end, what the call has caused is sent, and the thread is woken for the
  // rest. No callback runs inside a consumer's call, which may hold a lock that the callback takes.
  class Call {
   public:
    explicit Call(Host& host) : host_{host} { KeAcquireSpinLock(&host.lock_, &irql_); }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { host_.leave(irql_, wakes_for_callbacks); }

    bool wakes_for_callbacks = true;

   private:
    Host& host_;
    KIRQL irql_;
  };

  explicit Host(const Seed& seed);
  bool start();

  // These need the lock.
  engine::Engine& engine() { return engine_; }
  cm::Machine& machine() { return machine_; }
  Links& links() { return links_; }
  Ports& ports() { return ports_; }
  Callbacks& callbacks() { return callbacks_; }
  engine::Allocator& allocator() { return pool_; }
  std::uint32_t random() { return random_.next_random(); }
  const cm::Adapter& identity() const { return identity_; }
  engine::Domain new_domain() { return ++last_domain_; }

  void destroy() override;
  NTSTATUS open_adapter(std::uint32_t interface_index, NDK_ADAPTER** adapter) override;
  void close_adapter(NDK_ADAPTER* adapter) override;
  void attach(Transport* transport) override;
  void set_addresses(std::span<const LocalAddress> addresses) override;
  void receive(const wire::Route& route, wire::Bytes packet, bool more) override;
  void on_room() override;

 private:
  void leave(KIRQL irql, bool wakes_for_callbacks);
  engine::Nanoseconds next_deadline() const;
  void advance();
  void run_callbacks();
  void work();
  void accept(const wire::Route& route, wire::Bytes bytes);
  void after_packet(wire::Bytes bytes);

  // observer.cpp
  void on_notification(engine::CompletionQueue& cq) override;
  void on_overflow(engine::CompletionQueue& cq) override;
  void on_limit_reached(engine::ReceiveQueue& shared_queue) override;
  void on_event(engine::QueuePair&, engine::QpEvent) override {}
  void on_change(engine::QueuePair& qp) override;
  void on_failure(engine::QueuePair&, engine::Outcome, const engine::Reason&) override {}
  void on_drop(engine::QueuePair&, const engine::Reason&) override {}
  void send(const wire::Route& route, const cm::Mad& mad) override;
  cm::Listener* find_listener(std::uint64_t service_id, const wire::Route& route) override;
  std::uint32_t propose_id() override;

  KSPIN_LOCK lock_;
  Pool pool_;
  KeyStream random_;
  Links links_;
  Ports ports_{random_};
  Callbacks callbacks_;
  engine::Engine engine_{{pool_, pool_, *this, links_, random_}};
  cm::Machine machine_{pool_, random_, *this};
  cm::Adapter identity_;
  engine::Domain last_domain_ = 0;
  List<Adapter> adapters_;
  // Too large for a kernel stack that a transport has used already.
  cm::Mad mad_;
  cm::Message message_;

  void* thread_ = nullptr;
  KEVENT wakeup_;
  engine::Nanoseconds wakes_at_ = 0;  // Zero while the thread is awake, or has been woken.
  bool stopping_ = false;
};

}  // namespace anyverbs::ndk
