#include "soft/cm/inquiries.h"

#include "os/clock.h"
#include "os/local_socket.h"
#include "soft/cm/service_name.h"
#include "soft/local/control.h"
#include "support/log.h"

namespace anyverbs::soft {
namespace {

// Only a holder that is stopped keeps an inquiry open for long.
constexpr std::size_t kMaxOpen = 256;
constexpr int kMaxCalls = 3;

}  // namespace

class Inquiries::Inquiry final : public os::Watcher {
 public:
  Inquiry(Inquiries& inquiries, const Key& key)
      : letters{inquiries.letter_count_}, inquiries_{inquiries}, key_{key} {}
  Inquiry(const Inquiry&) = delete;
  Inquiry& operator=(const Inquiry&) = delete;
  ~Inquiry() { hang_up(); }

  // kUnreachable if nobody holds the id.
  Status call(const wire::Route& route) {
    hang_up();
    ++calls_;
    for (const std::string& name : names_to_try(std::get<std::uint64_t>(key_), route)) {
      Result<os::LocalSocket> socket = os::LocalSocket::connect(std::string{kServicePrefix} + name);
      if (socket.error().code == Errc::kUnreachable) continue;
      if (!socket) return socket.error();
      socket_ = std::move(*socket);
      return inquiries_.poller_.watch(socket_.handle(), *this);
    }
    return Error{Errc::kUnreachable, "nobody holds the service id"};
  }

  void on_readable() override {
    ServiceAnswer answer;
    os::Handle attachment;
    switch (socket_.receive(std::as_writable_bytes(std::span{&answer, 1}), attachment)) {
      case os::LocalSocket::Received::kNothing: return;
      case os::LocalSocket::Received::kMessage:
        if (answer.layout_version == local::kLayoutVersion) return finish(answer.block);
        if (inquiries_.complaints_.allows()) {
          log(LogLevel::kError, "a listener on this host runs another release of AnyVerbs");
        }
        return finish({});
      case os::LocalSocket::Received::kClosed:
        // It has let go of the id, which another may have taken.
        if (calls_ == kMaxCalls || letters.empty() || !call(letters.front().route)) finish({});
        return;
    }
  }

  LetterQueue letters;

 private:
  void hang_up() {
    inquiries_.poller_.forget(socket_.handle());
    socket_ = {};
  }

  void finish(std::optional<std::uint32_t> block) {
    const auto self = inquiries_.open_.extract(key_);
    for (; !letters.empty(); letters.pop()) inquiries_.deliver_(letters.front(), block);
  }

  Inquiries& inquiries_;
  const Key key_;
  os::LocalSocket socket_;
  int calls_ = 0;
};

Inquiries::Inquiries(os::Poller& poller, Deliver deliver)
    : poller_{poller}, deliver_{std::move(deliver)} {}

Inquiries::~Inquiries() = default;

bool Inquiries::ask(std::uint64_t service_id, const Letter& letter) {
  const Key key{service_id, letter.route.destination, letter.route.scope};
  auto found = open_.find(key);
  if (found == open_.end()) {
    if (open_.size() == kMaxOpen) return true;
    auto inquiry = std::make_unique<Inquiry>(*this, key);
    if (const Status called = inquiry->call(letter.route); !called) {
      return called.error().code != Errc::kUnreachable;
    }
    found = open_.emplace(key, std::move(inquiry)).first;
  }
  found->second->letters.push(letter, os::now());
  return true;
}

void Inquiries::tidy(engine::Nanoseconds now) {
  for (const auto& [key, inquiry] : open_) inquiry->letters.expire(now);
  std::erase_if(open_, [](const auto& entry) { return entry.second->letters.empty(); });
}

engine::Nanoseconds Inquiries::next_deadline() const {
  engine::Nanoseconds deadline = engine::kNever;
  for (const auto& [key, inquiry] : open_) {
    const LetterQueue& letters = inquiry->letters;
    deadline = std::min(deadline, letters.empty() ? 0 : letters.next_expiry());
  }
  return deadline;
}

}  // namespace anyverbs::soft
