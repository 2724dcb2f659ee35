#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "launch/loader_linux.h"
#include "launch/system.h"

namespace anyverbs::os {
namespace {

using std::chrono::milliseconds;

[[noreturn]] void fail(const char* what) {
  throw std::system_error{errno, std::generic_category(), what};
}

// Returns what fork does.
pid_t start_again(const std::vector<std::string>& arguments, int output) {
  std::string program = own_program();
  std::vector<char*> words{program.data()};
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  // If this was inherited as ignored, the child's pid could be another's by the time of a kill.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  // The parent may have died before the request was made.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
      dup2(output, STDOUT_FILENO) >= 0 && fcntl(STDOUT_FILENO, F_SETFD, 0) == 0) {
    execv(program.c_str(), words.data());
  }
  _exit(EXIT_FAILURE);
}

}  // namespace

bool error_stream_is_terminal() { return isatty(STDERR_FILENO) != 0; }

bool output_is_a_screen() { return isatty(STDOUT_FILENO) != 0; }

AnyFunction find_verbs_function(const char* name) {
  return reinterpret_cast<AnyFunction>(dlsym(RTLD_DEFAULT, name));
}

void make_non_blocking(int channel) {
  const int flags = fcntl(channel, F_GETFL);
  if (flags < 0 || fcntl(channel, F_SETFL, flags | O_NONBLOCK) != 0) {
    fail("cannot make a channel non-blocking");
  }
}

void wait_until_readable(std::initializer_list<int> channels, milliseconds time) {
  std::vector<pollfd> watched;
  for (const int channel : channels) watched.push_back({.fd = channel, .events = POLLIN});
  if (poll(watched.data(), watched.size(), static_cast<int>(time.count())) < 0 && errno != EINTR) {
    fail("cannot wait for a channel");
  }
}

std::string address_text(const sockaddr& address) {
  const socklen_t bytes = address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text{'?'};
  getnameinfo(&address, bytes, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::string resolver_error_text(int code) {
  return code == -1 || code == EAI_SYSTEM ? std::strerror(errno) : gai_strerror(code);
}

const char* const kProgramSuffix = "";

std::optional<std::string> file_beside_program(const std::string& name) {
  std::string path = own_program().replace_filename(name);
  if (access(path.c_str(), F_OK) != 0) return std::nullopt;
  return path;
}

int run_again(const std::vector<std::string>& arguments) {
  constexpr int kBySignal = 128;
  const pid_t child = start_again(arguments, STDOUT_FILENO);
  if (child < 0) fail("cannot start a process");
  int status = 0;
  if (waitpid(child, &status, 0) != child) fail("cannot wait for a process");
  return WIFEXITED(status) ? WEXITSTATUS(status) : kBySignal + WTERMSIG(status);
}

struct Twin::Native {
  pid_t pid = -1;
  int output = -1;

  ~Native() {
    if (output >= 0) close(output);
    if (pid < 0) return;
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, 0);
  }
};

Twin::Twin(const std::vector<std::string>& arguments) : native_{std::make_unique<Native>()} {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe");
  native_->output = ends[0];
  native_->pid = start_again(arguments, ends[1]);
  close(ends[1]);
  if (native_->pid < 0) fail("cannot start a process");
}

Twin::~Twin() = default;

std::string Twin::read_line(milliseconds patience) {
  pollfd watched{.fd = native_->output, .events = POLLIN};
  std::string line;
  char next = 0;
  while (poll(&watched, 1, static_cast<int>(patience.count())) > 0 &&
         read(native_->output, &next, 1) == 1) {
    if (next == '\n') return line;
    line += next;
  }
  return {};
}

// Its end of the pipe closes when it exits.
void Twin::await_exit(milliseconds patience) { wait_until_readable({native_->output}, patience); }

}  // namespace anyverbs::os
