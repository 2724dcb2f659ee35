#pragma once

#include "ndk/face.h"

namespace anyverbs::ndk {

class QueuePair;

class Connector final : public Faced<Connector, NDK_CONNECTOR, NdkObjectTypeConnector>,
                        public cm::Owner {
 public:
  static const NDK_CONNECTOR_DISPATCH kDispatch;

  explicit Connector(Adapter& adapter);

  // For a listener.
  void adopt(cm::Connection& request, std::uint16_t own_port, std::uint16_t peers_port,
             wire::Bytes data);
  Hook<Connector> in_listener{this};
  // Its queue pair has failed by itself.
  void on_broken();
  // Its queue pair has taken a packet from the peer.
  void on_data();

  void cancel() override;

 private:
  enum class State : std::uint8_t {
    kIdle,
    kConnecting,
    kReplied,
    kRequested,
    kAccepting,
    kAbandoned,  // By either side, before there was a connection.
    kConnected,
    kPeerLeft,
    kDisconnecting,
    kOver,
  };

  // What both kinds of connect have, after the addresses.
  struct Wish {
    NDK_QP* qp;
    ULONG reads_in;
    ULONG reads_out;
    wire::Bytes data;
    Callback done;
  };

  // connector.cpp: what the consumer does.
  NTSTATUS check(const Wish& wish, ULONG most_data, QueuePair*& pair) const;
  void take(QueuePair& pair);
  NTSTATUS call(const Endpoint& source, const SOCKADDR* peer, ULONG peer_bytes, const Wish& wish);
  cm::Offer offer(const QueuePair& pair, ULONG reads_in, ULONG reads_out) const;
  NTSTATUS wrong_state() const;

  NTSTATUS connect(NDK_QP* qp, SOCKADDR* source, ULONG source_bytes, SOCKADDR* peer,
                   ULONG peer_bytes, ULONG reads_in, ULONG reads_out, void* data, ULONG data_bytes,
                   NDK_FN_REQUEST_COMPLETION done, void* context);
  NTSTATUS connect_shared(NDK_QP* qp, NDK_SHARED_ENDPOINT* source, SOCKADDR* peer, ULONG peer_bytes,
                          ULONG reads_in, ULONG reads_out, void* data, ULONG data_bytes,
                          NDK_FN_REQUEST_COMPLETION done, void* context);
  NTSTATUS complete_connect(NDK_FN_DISCONNECT_EVENT_CALLBACK on_disconnect,
                            void* disconnect_context, NDK_FN_REQUEST_COMPLETION, void*);
  NTSTATUS accept(NDK_QP* qp, ULONG reads_in, ULONG reads_out, void* data, ULONG data_bytes,
                  NDK_FN_DISCONNECT_EVENT_CALLBACK on_disconnect, void* disconnect_context,
                  NDK_FN_REQUEST_COMPLETION done, void* context);
  NTSTATUS reject(void* data, ULONG data_bytes);
  NTSTATUS give_data(ULONG* reads_in, ULONG* reads_out, void* data, ULONG* data_bytes);
  NTSTATUS give_local_address(SOCKADDR* address, ULONG* bytes);
  NTSTATUS give_peer_address(SOCKADDR* address, ULONG* bytes);
  NTSTATUS disconnect(NDK_FN_REQUEST_COMPLETION done, void* context);

  // connector_events.cpp: what befalls it.
  void on_event(const cm::Event& event) override;
  Callback take_callback() override;
  void hear(wire::Bytes data);
  void complete(NTSTATUS status);
  void end(State next, NTSTATUS status);
  void on_peer_left();
  void on_rejected(const cm::Message* rejection);

  State state_ = State::kIdle;
  cm::Connection* connection_ = nullptr;
  QueuePair* pair_ = nullptr;
  Ports::Claim claim_;
  Hook<Connector> in_shared_endpoint_{this};
  Endpoint local_;
  Endpoint remote_;

  bool has_heard_ = false;
  std::uint8_t reads_in_ = 0;  // What the offers so far allow.
  std::uint8_t reads_out_ = 0;
  ULONG data_bytes_ = 0;
  std::array<std::byte, cm::private_bytes(cm::Kind::kRep)> data_;

  Callback pending_;
  std::array<Callback, 2> completed_;  // A connect or an accept, and a disconnect.
  Callback on_disconnect_;
  bool owes_disconnect_ = false;
  bool owes_farewell_ = false;
};

}  // namespace anyverbs::ndk
