// Local sockets as named pipes.
#include <list>
#include <new>

#include "os/clock.h"
#include "os/local_socket.h"
#include "os/windows_names.h"
#include "os/windows_pipe.h"

namespace anyverbs::os {
namespace {

// Not GENERIC_WRITE, which would let a client create instances of the pipe.
constexpr DWORD kClientRights = GENERIC_READ | FILE_WRITE_DATA | FILE_WRITE_ATTRIBUTES;
constexpr DWORD kGrantedToClients = FILE_GENERIC_READ | FILE_WRITE_DATA | FILE_WRITE_ATTRIBUTES;
constexpr wchar_t kAuthenticatedUsers[] = L"AU";
constexpr DWORD kPipeBufferBytes = 16 << 10;

// So many can call a process that is suspended. Most names are never called, and keep one.
constexpr std::size_t kSpareInstances = 8;
constexpr std::size_t kMaxWaiting = 4096;
constexpr DWORD kBusyMilliseconds = 200;

std::wstring pipe_path(std::string_view name) { return L"\\\\.\\pipe\\" + escaped(name); }

struct Connection final : Watchable {
  ~Connection() override {
    const Watching held;
    pipe.reset();
  }

  std::unique_ptr<Pipe> pipe;
};

Pipe& pipe_of(const Handle& connection) { return *resource<Connection>(connection).pipe; }

class Listener final : public Watchable {
 public:
  Listener(KernelObject name, std::wstring path) : name_{std::move(name)}, path_{std::move(path)} {}
  ~Listener() override {
    const Watching held;
    idle_.clear();
    waiting_.clear();
  }

  // False on failure; see last_error().
  bool add_instance(const Watching& held);
  // Null if nobody is waiting.
  std::unique_ptr<Pipe> take(const Watching& held);

 private:
  using Instances = std::list<std::unique_ptr<OverlappedFile>>;

  void on_call(const Watching& held, Instances::iterator instance);
  void admit(const Watching& held, Instances::iterator instance);

  KernelObject name_;
  std::wstring path_;
  Security security_{kAuthenticatedUsers, kGrantedToClients};
  Instances idle_;
  std::list<std::unique_ptr<Pipe>> waiting_;
};

bool Listener::add_instance(const Watching& held) {
  if (!security_) return false;
  std::unique_ptr<OverlappedFile> file = OverlappedFile::adopt(
      held, own_file(CreateNamedPipeW(
                path_.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED,
                PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE | PIPE_REJECT_REMOTE_CLIENTS,
                PIPE_UNLIMITED_INSTANCES, kPipeBufferBytes, kPipeBufferBytes, 0,
                security_.attributes())));
  if (!file) return false;
  const auto instance = idle_.insert(idle_.end(), std::move(file));
  const DWORD error = (*instance)->start(
      held, nullptr, ConnectNamedPipe,
      [this, instance](const Watching& again, DWORD, DWORD) { on_call(again, instance); });
  if (error == ERROR_SUCCESS) return true;
  // A client was quicker than we were, and may even have left again.
  if (error == ERROR_PIPE_CONNECTED || error == ERROR_NO_DATA) {
    admit(held, instance);
    return add_instance(held);
  }
  idle_.erase(instance);
  return false;
}

void Listener::on_call(const Watching& held, Instances::iterator instance) {
  try {
    admit(held, instance);
    while (idle_.size() < kSpareInstances && add_instance(held)) {
    }
  } catch (const std::bad_alloc&) {
    // The caller sees its pipe close.
  }
}

void Listener::admit(const Watching& held, Instances::iterator instance) {
  std::unique_ptr<OverlappedFile> file = std::move(*instance);
  idle_.erase(instance);
  waiting_.remove_if([](const std::unique_ptr<Pipe>& pipe) { return pipe->is_spent(); });
  if (waiting_.size() == kMaxWaiting) return;
  waiting_.push_back(std::make_unique<Pipe>(held, std::move(file), Pipe::End::kServer));
  set_readable(held, true);
}

std::unique_ptr<Pipe> Listener::take(const Watching& held) {
  std::unique_ptr<Pipe> pipe;
  if (!waiting_.empty()) {
    pipe = std::move(waiting_.front());
    waiting_.pop_front();
  }
  set_readable(held, !waiting_.empty());
  return pipe;
}

// The server may learn who we are, but cannot act as us.
Result<KernelObject> open_pipe(std::string_view name) {
  const std::wstring path = pipe_path(name);
  const std::uint64_t give_up_at = now() + kBusyMilliseconds * std::uint64_t{1'000'000};
  do {
    KernelObject pipe = own_file(CreateFileW(
        path.c_str(), kClientRights, 0, nullptr, OPEN_EXISTING,
        FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION, nullptr));
    DWORD mode = PIPE_READMODE_MESSAGE;
    if (pipe && SetNamedPipeHandleState(pipe.get(), &mode, nullptr, nullptr)) return pipe;
    const DWORD error = pipe ? ERROR_FILE_NOT_FOUND : GetLastError();
    if (error != ERROR_FILE_NOT_FOUND && error != ERROR_PIPE_BUSY) {
      return last_error("the peer process takes no connection");
    }
    if (error == ERROR_FILE_NOT_FOUND || !is_name_held(name)) {
      return Error{Errc::kUnreachable, "no process has the name"};
    }
    WaitNamedPipeW(path.c_str(), kBusyMilliseconds / 4);
  } while (now() < give_up_at);
  return Error{Errc::kWouldBlock, "the peer process takes no connection"};
}

}  // namespace

Result<LocalSocket> LocalSocket::listen(std::string_view name) {
  Result<KernelObject> held_name = hold_name(name);
  if (!held_name) return held_name.error();
  auto listener = std::make_unique<Listener>(std::move(*held_name), pipe_path(name));
  if (const Watching held; !listener->add_instance(held)) {
    const Error error = last_error("a named pipe could not be created");
    // Some client still has a pipe of another user, who had the name before.
    return error.code == Errc::kDenied ? Error{Errc::kAddressInUse, error.reason} : error;
  }
  return LocalSocket{to_handle(std::move(listener))};
}

Result<LocalSocket> LocalSocket::connect(std::string_view name) {
  Result<KernelObject> pipe = open_pipe(name);
  if (!pipe) return pipe.error();
  auto connection = std::make_unique<Connection>();
  const Watching held;
  std::unique_ptr<OverlappedFile> file = OverlappedFile::adopt(held, std::move(*pipe));
  if (!file) return last_error("a pipe could not be given to the completion port");
  connection->pipe = std::make_unique<Pipe>(held, std::move(file), Pipe::End::kClient);
  connection->pipe->report_to(held, *connection);
  return LocalSocket{to_handle(std::move(connection))};
}

Result<std::set<std::string>> LocalSocket::names(std::string_view prefix) {
  return list_names(prefix);
}

Result<LocalSocket> LocalSocket::accept() const {
  auto connection = std::make_unique<Connection>();
  const Watching held;
  connection->pipe = resource<Listener>(handle_).take(held);
  if (!connection->pipe) return Error{Errc::kWouldBlock, "nobody is calling"};
  connection->pipe->report_to(held, *connection);
  return LocalSocket{to_handle(std::move(connection))};
}

std::size_t LocalSocket::most_handles() { return std::size_t{1} << 24; }

PeerIdentity LocalSocket::peer() const {
  const Watching held;
  return handle_ ? pipe_of(handle_).peer() : PeerIdentity{};
}

bool LocalSocket::peer_has_closed() const {
  const Watching held;
  return pipe_of(handle_).peer_has_closed();
}

bool LocalSocket::send(std::span<const std::byte> message, const Handle* attachment) const {
  try {
    const Section* const section = attachment ? &resource<Section>(*attachment) : nullptr;
    return handle_ && pipe_of(handle_).send(Watching{}, message, section);
  } catch (const std::bad_alloc&) {
    return false;
  }
}

LocalSocket::Received LocalSocket::receive(std::span<std::byte> message, Handle& attachment) const {
  return handle_ ? pipe_of(handle_).receive(Watching{}, message, attachment) : Received::kClosed;
}

}  // namespace anyverbs::os
