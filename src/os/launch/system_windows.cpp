#include <winsock2.h>
#include <ws2tcpip.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "launch/process_windows.h"
#include "launch/system.h"

namespace anyverbs::os {
namespace {

using std::chrono::milliseconds;

void need_winsock() {
  static const int error = [] {
    WSADATA data;
    return WSAStartup(MAKEWORD(2, 2), &data);
  }();
  if (error != 0) throw std::runtime_error{"cannot start Winsock: " + error_text(error)};
}

std::wstring own_command_line(const std::vector<std::string>& arguments) {
  std::wstring line = quote_argument(own_program());
  for (const std::string& word : arguments) line += L' ' + quote_argument(widen(word));
  return line;
}

}  // namespace

bool error_stream_is_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0;
}

bool output_is_a_screen() {
  HANDLE output = GetStdHandle(STD_OUTPUT_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(output, &mode) != 0 &&
         SetConsoleMode(output, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

AnyFunction find_verbs_function(const char* name) {
  HMODULE library = GetModuleHandleW(L"libibverbs.dll");
  return library != nullptr ? reinterpret_cast<AnyFunction>(GetProcAddress(library, name))
                            : nullptr;
}

void make_non_blocking(int channel) {
  need_winsock();
  u_long on = 1;
  if (ioctlsocket(static_cast<SOCKET>(channel), FIONBIO, &on) != 0) {
    throw_last_error("cannot make a channel non-blocking");
  }
}

void wait_until_readable(std::initializer_list<int> channels, milliseconds time) {
  need_winsock();
  std::vector<WSAPOLLFD> watched;
  for (const int channel : channels) watched.push_back({static_cast<SOCKET>(channel), POLLRDNORM});
  if (WSAPoll(watched.data(), static_cast<ULONG>(watched.size()), static_cast<int>(time.count())) ==
      SOCKET_ERROR) {
    throw_last_error("cannot wait for a channel");
  }
}

std::string address_text(const sockaddr& address) {
  need_winsock();
  const socklen_t bytes = address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text{'?'};
  getnameinfo(&address, bytes, text.data(), static_cast<DWORD>(text.size()), nullptr, 0,
              NI_NUMERICHOST);
  return text.data();
}

// The EAI_ codes are Winsock errors.
std::string resolver_error_text(int code) {
  return code == -1 ? std::strerror(errno) : error_text(static_cast<DWORD>(code));
}

const char* const kProgramSuffix = ".exe";

std::optional<std::string> file_beside_program(const std::string& name) {
  std::wstring path = own_program();
  path.replace(path.find_last_of(L"\\/") + 1, std::wstring::npos, widen(name));
  if (GetFileAttributesW(path.c_str()) == INVALID_FILE_ATTRIBUTES) return std::nullopt;
  return narrow(path);
}

int run_again(const std::vector<std::string>& arguments) {
  const TiedProcess process{own_program(), own_command_line(arguments),
                            GetStdHandle(STD_OUTPUT_HANDLE)};
  DWORD status = 0;
  if (WaitForSingleObject(process.handle(), INFINITE) != WAIT_OBJECT_0 ||
      !GetExitCodeProcess(process.handle(), &status)) {
    throw_last_error("cannot wait for a process");
  }
  return static_cast<int>(status);
}

struct Twin::Native {
  OwnedHandle output;
  std::optional<TiedProcess> process;
};

Twin::Twin(const std::vector<std::string>& arguments) : native_{std::make_unique<Native>()} {
  HANDLE reading = nullptr;
  HANDLE writing = nullptr;
  if (!CreatePipe(&reading, &writing, nullptr, 0)) throw_last_error("cannot make a pipe");
  native_->output.reset(reading);
  const OwnedHandle its_end{writing};
  native_->process.emplace(own_program(), own_command_line(arguments), writing);
}

Twin::~Twin() = default;

// A read of an anonymous pipe cannot be given a time limit.
std::string Twin::read_line(milliseconds patience) {
  constexpr DWORD kPauseMs = 5;
  const ULONGLONG deadline = GetTickCount64() + patience.count();
  HANDLE pipe = native_->output.get();
  std::string line;
  DWORD bytes = 0;
  while (PeekNamedPipe(pipe, nullptr, 0, nullptr, &bytes, nullptr) && GetTickCount64() < deadline) {
    char next = 0;
    if (bytes == 0) {
      Sleep(kPauseMs);
    } else if (ReadFile(pipe, &next, 1, &bytes, nullptr) && next != '\r') {
      if (next == '\n') return line;
      line += next;
    }
  }
  return {};
}

void Twin::await_exit(milliseconds patience) {
  WaitForSingleObject(native_->process->handle(), static_cast<DWORD>(patience.count()));
}

}  // namespace anyverbs::os
