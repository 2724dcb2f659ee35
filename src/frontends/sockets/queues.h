// A queue pair, with the memory that its messages pass through.
#pragma once

#include <memory>
#include <vector>

#include "sockets/reactor.h"

namespace anyverbs::sockets {

class Queues final : CompletionTarget {
 public:
  // A payload up to this size always has room.
  static constexpr std::size_t kSmallBytes = 32;

  struct Shape {
    std::uint32_t sends = 0;
    std::uint32_t receives = 0;
    std::uint32_t inline_bytes = 0;
    std::uint32_t staging_bytes = 0;
    std::uint32_t receive_bytes = 0;  // Of each.
  };

  class Client {
   public:
    // `bytes` is what a SEND brought. It is posted again afterwards.
    virtual void on_received(const ibv_wc& completion, std::span<const std::byte> bytes) = 0;
    virtual void on_failure(ibv_wc_status status) = 0;
    virtual void after_completions() = 0;

   protected:
    ~Client() = default;
  };

  // Gives `id` a queue pair, with all of its receives posted.
  Queues(Reactor& reactor, rdma_cm_id& id, const Shape& shape, Client& client);
  Queues(const Queues&) = delete;
  Queues& operator=(const Queues&) = delete;
  ~Queues() { rdma_destroy_qp(&id_); }

  rdma_cm_id& id() const { return id_; }
  const Shape& shape() const { return shape_; }
  bool idle() const { return posted_ == completed_; }
  bool holds_data() const { return static_cast<std::int64_t>(last_with_data_ - completed_) > 0; }
  std::uint32_t free_requests() const { return shape_.sends - (posted_ - completed_); }
  // The most that stage() can give.
  std::size_t room() const;

  // Where the payload of the next post() goes.
  std::byte* stage(std::size_t bytes);
  void post(ibv_send_wr request);
  // What has been posted so far includes a program's bytes.
  void note_data() { last_with_data_ = posted_; }

 private:
  void on_completion(const ibv_wc& completion) override;
  void after_completions() override { client_.after_completions(); }
  std::byte* receive_slot(std::uint32_t index) const;
  int post_receive(std::uint32_t index);

  Reactor& reactor_;
  rdma_cm_id& id_;
  Shape shape_;
  Client& client_;
  Reactor::Share share_;
  // Staging, then a small payload for each send, then the receives.
  std::unique_ptr<std::byte[]> memory_;
  Owned<ibv_mr> region_;

  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t last_with_data_ = 0;
  std::span<std::byte> staged_;
  // The staging ring, in bytes since it was last empty.
  std::uint64_t head_ = 0;
  std::uint64_t tail_ = 0;
  std::vector<std::uint64_t> head_after_;  // Each request that is out.
};

}  // namespace anyverbs::sockets
