#include "sockets/stream/listener.h"

#include "support/failure.h"

namespace anyverbs::sockets {
namespace {

constexpr int kLongestBacklog = 1024;
constexpr std::size_t kMostWaiting = 1024;

}  // namespace

// As in TCP, what was never accepted is reset.
Listener::~Listener() {
  Options abortive = socket_.options;
  abortive.lingering = {1, 0};
  for (Child& child : children_) {
    child.connection->set_options(abortive);
    Connection::close(std::move(child.connection));
  }
}

void Listener::listen(int backlog) {
  must(rdma_listen(&id_, kLongestBacklog));
  id_.context = static_cast<EventTarget*>(this);
  backlog_ = (backlog < 0 ? kLongestBacklog : std::min(backlog, kLongestBacklog)) + 1;
  admit();
}

void Listener::Child::on_change(short /*events*/) {
  if (connection->state() == Connection::State::kNeverOpened) return listener.tidying_.start(0);
  if (std::exchange(counted, true)) return;
  ++listener.open_count_;
  listener.socket_.announce(kReadable);
}

std::unique_ptr<Connection> Listener::take() {
  const auto child = std::ranges::find(children_, true, &Child::counted);
  std::unique_ptr<Connection> connection = std::move(child->connection);
  children_.erase(child);
  --open_count_;
  if (!waiting_.empty()) tidying_.start(0);
  return connection;
}

// Destroying a request's id rejects it.
void Listener::on_event(const rdma_cm_event& event) {
  if (event.event != RDMA_CM_EVENT_CONNECT_REQUEST) {
    std::erase_if(waiting_, [&](const Request& request) { return request.id.get() == event.id; });
    return;
  }
  Owned<rdma_cm_id> id{event.id};
  if (waiting_.size() == kMostWaiting) return;
  const auto* const greeting = static_cast<const std::byte*>(event.param.conn.private_data);
  waiting_.push_back({std::move(id), {greeting, greeting + event.param.conn.private_data_len}});
  admit();
}

void Listener::admit() {
  const ExpectedFailures of_peers_that_have_given_up;
  children_.remove_if([](const Child& child) {
    return child.connection->state() == Connection::State::kNeverOpened;
  });
  for (; !waiting_.empty() && children_.size() < backlog_; waiting_.pop_front()) {
    Request& request = waiting_.front();
    Child& child = children_.emplace_back(*this);
    try {
      child.connection =
          std::make_unique<Connection>(reactor_, std::move(request.id), socket_.options, child);
      child.connection->accept(request.greeting);
    } catch (const Failure&) {
      children_.pop_back();
    } catch (const std::bad_alloc&) {
      children_.pop_back();
    }
  }
}

}  // namespace anyverbs::sockets
