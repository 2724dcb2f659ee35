#include "connection.h"

#include <anyverbs/memory.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace anyverbs::stress {
namespace {

using namespace std::chrono_literals;

// Long enough to be lent, and to take several bursts.
constexpr std::size_t kAreaWords = 12 * 1024;
constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
constexpr std::size_t kMemoryBytes = (3 * kAreaWords + 1) * kWordBytes;
constexpr std::uint32_t kMostWrites = 12;  // Enough to earn a pass.
constexpr std::uint32_t kFarewell = 0;
constexpr auto kLongSilence = 500ms;

std::uint64_t word_of(std::uint32_t pattern, std::size_t index) {
  return (std::uint64_t{pattern} << 32 | index) * 0x9E37'79B9'7F4A'7C15;
}

void fill(std::span<std::uint64_t> words, std::uint32_t pattern) {
  for (std::size_t at = 0; at < words.size(); ++at) words[at] = word_of(pattern, at);
}

void verify(std::span<const std::uint64_t> words, std::uint32_t pattern, const char* what) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at] == word_of(pattern, at)) continue;
    throw std::runtime_error{std::string{what} + " is corrupt at word " + std::to_string(at) +
                             " of " + std::to_string(words.size())};
  }
}

}  // namespace

Connection::Connection(rdma_cm_id* id, std::uint64_t seed, std::uint64_t rounds)
    : id_{id}, random_{seed}, mappable_{random_() % 2 == 0}, last_round_{rounds} {
  id->context = this;
}

Connection::~Connection() {
  if (established_) rdma_disconnect(id_);
  if (id_->qp != nullptr) rdma_destroy_qp(id_);
  if (region_ != nullptr) ibv_dereg_mr(region_);
  rdma_destroy_id(id_);
  if (!mappable_) {
    std::free(memory_);
  } else if (memory_ != nullptr) {
    anyverbs_free(memory_);
  }
}

bool Connection::prepare(ibv_pd* pd, ibv_cq* cq) {
  memory_ = static_cast<std::uint64_t*>(mappable_ ? anyverbs_alloc(kMemoryBytes)
                                                  : std::malloc(kMemoryBytes));
  if (memory_ == nullptr) return false;
  words(Area::kCounter, 1)[0] = 0;
  region_ = ibv_reg_mr(pd, memory_, kMemoryBytes,
                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                           IBV_ACCESS_REMOTE_ATOMIC);
  ibv_qp_init_attr wanted{.send_cq = cq,
                          .recv_cq = cq,
                          .cap = {.max_send_wr = kMostWrites + 4,
                                  .max_recv_wr = 1,
                                  .max_send_sge = 1,
                                  .max_recv_sge = 1},
                          .qp_type = IBV_QPT_RC,
                          .sq_sig_all = 1};
  if (region_ == nullptr || rdma_create_qp(id_, pd, &wanted) != 0) return false;
  receive();
  return true;
}

Greeting Connection::greeting(std::uint32_t own_node) const {
  return {reinterpret_cast<std::uintptr_t>(memory_), region_->rkey, own_node};
}

void Connection::on_established() {
  established_ = true;
  heard_at_ = Clock::now();
}

std::span<std::uint64_t> Connection::words(Area area, std::size_t count) const {
  return {memory_ + static_cast<std::size_t>(area) * kAreaWords, count};
}

void Connection::post(ibv_wr_opcode opcode, Area area, std::size_t count, Request request,
                      std::uint32_t immediate) {
  const auto remote = [&](Area which) {
    return peer_.address + static_cast<std::size_t>(which) * kAreaWords * kWordBytes;
  };
  ibv_sge local{reinterpret_cast<std::uintptr_t>(words(area, count).data()),
                static_cast<std::uint32_t>(count * kWordBytes), region_->lkey};
  ibv_send_wr work{
      .wr_id = request, .sg_list = &local, .num_sge = count != 0 ? 1 : 0, .opcode = opcode};
  work.imm_data = immediate;
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    work.wr.atomic = {.remote_addr = remote(Area::kCounter), .compare_add = 1, .rkey = peer_.key};
  } else {
    work.wr.rdma = {remote(Area::kTarget), peer_.key};
  }
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(id_->qp, &work, &refused) != 0) throw std::runtime_error{"a post was refused"};
  if (request == kOfARound) ++awaited_;
}

void Connection::receive() {
  ibv_sge local{reinterpret_cast<std::uintptr_t>(words(Area::kIn, 0).data()),
                kAreaWords * kWordBytes, region_->lkey};
  ibv_recv_wr work{.wr_id = kReceive, .sg_list = &local, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  if (ibv_post_recv(id_->qp, &work, &refused) != 0) throw std::runtime_error{"a post was refused"};
}

void Connection::tend(Clock::time_point now) {
  if (!established_) return;
  if (active() && awaited_ == 0 && !parting_) {
    start_round();
  } else if (now - heard_at_ > kLongSilence && !asked_if_alive_) {
    asked_if_alive_ = true;
    post(IBV_WR_RDMA_WRITE, Area::kOut, 0, kUnwatched);
  }
}

void Connection::start_round() {
  parting_ = rounds_done_ == last_round_;
  round_ = parting_ ? Round::kEcho : static_cast<Round>(random_() % 3);
  pattern_ = parting_ ? kFarewell : static_cast<std::uint32_t>(random_()) | 1;
  word_count_ = 1 + random_() % (kAreaWords >> random_() % 12);
  fill(words(Area::kOut, word_count_), pattern_);
  switch (round_) {
    case Round::kEcho:
      post(IBV_WR_SEND_WITH_IMM, Area::kOut, word_count_, kOfARound, pattern_);
      ++awaited_;
      break;
    case Round::kWriteAndRead:
      for (auto writes = 1 + random_() % kMostWrites; writes != 0; --writes) {
        post(IBV_WR_RDMA_WRITE, Area::kOut, writes == 1 ? word_count_ : word_count_ / 8, kOfARound);
      }
      post(IBV_WR_RDMA_READ, Area::kIn, word_count_, kOfARound);
      break;
    case Round::kAdd: post(IBV_WR_ATOMIC_FETCH_AND_ADD, Area::kIn, 1, kOfARound); break;
  }
}

void Connection::finish_round() {
  ++rounds_done_;
  if (round_ != Round::kAdd) {
    const bool echoed = round_ == Round::kEcho;
    verify(words(Area::kIn, word_count_), echoed ? ~pattern_ : pattern_,
           echoed ? "an echo" : "a READ");
  } else if (words(Area::kIn, 1)[0] != additions_++) {
    throw std::runtime_error{"an atomic was lost or repeated"};
  }
}

// The last echo has left its buffer: the peer has read it, or it would not have sent again.
void Connection::on_message(const ibv_wc& done) {
  const std::size_t count = done.byte_len / kWordBytes;
  if (active()) {
    if (count != word_count_) throw std::runtime_error{"an echo has the wrong length"};
    return receive();
  }
  verify(words(Area::kIn, count), done.imm_data, "a SEND");
  ++rounds_done_;
  parting_ = done.imm_data == kFarewell;
  fill(words(Area::kOut, count), ~done.imm_data);
  receive();
  post(IBV_WR_SEND, Area::kOut, count, kUnwatched);
}

bool Connection::on_completion(const ibv_wc& done) {
  if (done.status != IBV_WC_SUCCESS) return false;
  heard_at_ = Clock::now();
  if (done.wr_id == kUnwatched) {
    if (done.opcode == IBV_WC_RDMA_WRITE) asked_if_alive_ = false;
    return true;
  }
  if (done.wr_id == kReceive) on_message(done);
  if (active() && --awaited_ == 0) finish_round();
  return true;
}

}  // namespace anyverbs::stress
