// One end of a connection whose traffic checks itself. The active end drives rounds: a SEND that is
// echoed, WRITEs that are read back, or an atomic. Wrong data throws.
#pragma once

#include <rdma/rdma_cma.h>

#include <chrono>
#include <cstdint>
#include <random>
#include <span>

namespace anyverbs::stress {

using Clock = std::chrono::steady_clock;

// Travels as private data.
struct Greeting {
  std::uint64_t address;
  std::uint32_t key;
  std::uint32_t node;
};

class Connection {
 public:
  // An active end parts after `rounds`. It owns the id, and its events lead back to it.
  Connection(rdma_cm_id* id, std::uint64_t seed, std::uint64_t rounds);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // False if there is no memory for it.
  bool prepare(ibv_pd* pd, ibv_cq* cq);
  Greeting greeting(std::uint32_t own_node) const;
  void meet(const Greeting& peer) { peer_ = peer; }
  void on_established();
  // False if it has failed.
  bool on_completion(const ibv_wc& done);
  // Starts a round, or asks a silent peer whether it lives.
  void tend(Clock::time_point now);

  rdma_cm_id* id() const { return id_; }
  std::uint32_t peer_node() const { return peer_.node; }
  bool active() const { return last_round_ != 0; }
  bool established() const { return established_; }
  std::uint64_t rounds_done() const { return rounds_done_; }
  // From here on, its end is no failure.
  bool parting() const { return parting_; }
  bool finished() const { return active() && parting_ && awaited_ == 0; }
  Clock::time_point heard_at() const { return heard_at_; }

 private:
  enum class Area : std::uint8_t { kOut, kIn, kTarget, kCounter };
  enum class Round : std::uint8_t { kEcho, kWriteAndRead, kAdd };
  enum Request : std::uint8_t { kOfARound, kReceive, kUnwatched };

  std::span<std::uint64_t> words(Area area, std::size_t count) const;
  void post(ibv_wr_opcode opcode, Area area, std::size_t count, Request request,
            std::uint32_t immediate = 0);
  void receive();
  void start_round();
  void finish_round();
  void on_message(const ibv_wc& done);

  rdma_cm_id* id_;
  std::mt19937_64 random_;
  const bool mappable_;
  std::uint64_t* memory_ = nullptr;
  ibv_mr* region_ = nullptr;
  Greeting peer_{};
  bool established_ = false;
  bool parting_ = false;
  bool asked_if_alive_ = false;
  Clock::time_point heard_at_ = Clock::now();

  const std::uint64_t last_round_;
  std::uint64_t rounds_done_ = 0;
  Round round_ = Round::kEcho;
  int awaited_ = 0;  // Completions, until the round is over.
  std::uint32_t pattern_ = 0;
  std::size_t word_count_ = 0;
  std::uint64_t additions_ = 0;
};

}  // namespace anyverbs::stress
