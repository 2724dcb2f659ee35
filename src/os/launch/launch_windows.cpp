// `anyverbs run` on Windows: our folder goes first in PATH, where the loader looks for DLLs.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <span>
#include <stdexcept>

#include "launch/launch.h"
#include "launch/process_windows.h"

namespace anyverbs::os {
namespace {

using Words = std::vector<std::string>;
using Warn = std::function<void(const std::string&)>;

constexpr std::array kLibraries{L"libibverbs.dll", L"librdmacm.dll"};
// What CreateProcess or cmd.exe can start, in the order of the default PATHEXT.
constexpr std::array<std::wstring_view, 4> kExtensions{L".com", L".exe", L".bat", L".cmd"};
constexpr std::size_t kLongestBatchLine = 8191;

bool same_name(std::wstring_view left, std::wstring_view right) {
  return CompareStringOrdinal(left.data(), static_cast<int>(left.size()), right.data(),
                              static_cast<int>(right.size()), TRUE) == CSTR_EQUAL;
}

bool has_extension(std::wstring_view file, std::wstring_view extension) {
  return file.size() >= extension.size() &&
         same_name(file.substr(file.size() - extension.size()), extension);
}

bool is_file(const std::wstring& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

// This also drops the trailing dots and spaces behind which a ".bat" could hide.
std::wstring full_path(const std::wstring& path) {
  return filled_by(
      [&](wchar_t* to, DWORD room) { return GetFullPathNameW(path.c_str(), room, to, nullptr); });
}

// With its last backslash.
std::wstring folder_of(const std::wstring& file) { return file.substr(0, file.rfind(L'\\') + 1); }

std::wstring search_path() {
  return filled_by(
      [](wchar_t* to, DWORD room) { return GetEnvironmentVariableW(L"PATH", to, room); });
}

// Each ends with a backslash. In PATH, quotation marks protect a semicolon.
std::vector<std::wstring> folders_in(const std::wstring& path) {
  std::vector<std::wstring> folders;
  std::wstring folder;
  bool quoted = false;
  for (const wchar_t unit : path + L';') {
    if (unit == L'"') {
      quoted = !quoted;
    } else if (unit != L';' || quoted) {
      folder += unit;
    } else if (!folder.empty()) {
      folders.push_back(folder.ends_with(L'\\') ? folder : folder + L'\\');
      folder.clear();
    }
  }
  return folders;
}

// The file that cmd.exe would choose.
std::optional<std::wstring> find_program(const std::wstring& name) {
  std::vector<std::wstring> folders(1);
  const std::size_t last_separator = name.find_last_of(L"\\/:");
  if (last_separator == std::wstring::npos) {
    folders = folders_in(search_path());
    if (NeedCurrentDirectoryForExePathW(name.c_str())) folders.emplace(folders.begin());
  }
  const bool has_dot = name.find(L'.', last_separator + 1) != std::wstring::npos;
  for (const std::wstring& folder : folders) {
    const std::wstring file = folder + name;
    if (has_dot && is_file(file)) return full_path(file);
    for (const std::wstring_view extension : kExtensions) {
      const std::wstring extended = file + std::wstring{extension};
      if (is_file(extended)) return full_path(extended);
    }
  }
  return {};
}

// cmd.exe acts on some characters even between quotation marks, and a batch file reads its
// arguments a second time, so no escape is safe for those.
std::wstring quote_for_batch(const std::wstring& word) {
  if (word.find_first_of(L"\"%\r\n") != std::wstring::npos) {
    throw std::runtime_error{"a batch file cannot be given " + narrow(word) +
                             ": cmd.exe would act on a \", a % or a line break"};
  }
  const bool plain = !word.empty() && std::ranges::all_of(word, [](wchar_t unit) {
    return (unit >= L'0' && unit <= L'9') || (unit >= L'a' && unit <= L'z') ||
           (unit >= L'A' && unit <= L'Z') ||
           std::wstring_view{L"+-./:\\_"}.find(unit) != std::wstring_view::npos;
  });
  return plain ? word : L'"' + word + L'"';
}

TiedProcess start(const std::wstring& program, const Words& command,
                  const std::wstring& preloaded) {
  HANDLE output = GetStdHandle(STD_OUTPUT_HANDLE);
  const auto arguments = std::span{command}.subspan(1);
  if (!has_extension(program, L".bat") && !has_extension(program, L".cmd")) {
    std::wstring line = quote_argument(widen(command.front()));
    for (const std::string& word : arguments) line += L' ' + quote_argument(widen(word));
    return {program, line, output, preloaded};
  }

  // No AutoRun commands and no !variables!; /s removes just the outer quotation marks.
  std::wstring line = L"cmd.exe /d /v:off /s /c \"" + quote_for_batch(program);
  for (const std::string& word : arguments) line += L' ' + quote_for_batch(widen(word));
  line += L'"';
  if (line.size() > kLongestBatchLine) {
    throw std::runtime_error{"the arguments are too long for a batch file"};
  }
  return {filled_by(GetSystemDirectoryW) + L"\\cmd.exe", line, output, preloaded};
}

// The program shares our console and gets these too. Whether they end it is up to it.
BOOL WINAPI leave_to_program(DWORD event) {
  return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
}

void put_first_in_path(const std::wstring& folder) {
  const std::wstring path = search_path();
  const std::vector<std::wstring> folders = folders_in(path);
  if (!folders.empty() && same_name(folders.front(), folder)) return;  // A nested run.
  if (!SetEnvironmentVariableW(L"PATH", (path.empty() ? folder : folder + L';' + path).c_str())) {
    throw_last_error("cannot set PATH");
  }
}

// The loader looks in these folders before PATH.
void warn_of_other_copies(const std::wstring& program, const std::wstring& ours, const Warn& warn) {
  for (const std::wstring& folder : {folder_of(program), full_path(L".\\")}) {
    const std::wstring library = folder + kLibraries.front();
    if (same_name(folder, ours) || !is_file(library)) continue;
    warn("Windows will load " + narrow(library) + ", not the one in " + narrow(ours));
    return;
  }
}

// Empty if it is absent, as it may be where only verbs programs run.
std::wstring catalog_library(const std::wstring& ours) {
  const std::wstring library = ours + L"anyverbs-run.dll";
  return is_file(library) ? library : std::wstring{};
}

}  // namespace

void set_environment(const char* name, const std::string& value) {
  if (!SetEnvironmentVariableW(widen(name).c_str(), widen(value).c_str())) {
    throw_last_error(std::string{"cannot set "} + name);
  }
}

LaunchFailure launch(const Words& command, Showing showing, const Warn& warn) try {
  if (showing.sockets) {
    return {LaunchFault::kOurs, "--sockets is for Linux; on Windows, call <rdma/rsocket.h>"};
  }
  const std::wstring ours = folder_of(own_program());
  for (const wchar_t* const library : kLibraries) {
    if (is_file(ours + library)) continue;
    return {LaunchFault::kOurs,
            "cannot find " + narrow(ours + library) + ": keep the DLLs beside anyverbs.exe"};
  }
  if (ours.find(L';') != std::wstring::npos) {
    return {LaunchFault::kOurs, "Windows cannot search " + narrow(ours) + ": its path has a ;"};
  }

  const std::wstring name = widen(command.front());
  const std::optional<std::wstring> program = name.empty() ? std::nullopt : find_program(name);
  if (!program) {
    if (GetFileAttributesW(name.c_str()) == INVALID_FILE_ATTRIBUTES) {
      return {LaunchFault::kNotFound, command.front() + ": not found"};
    }
    return {LaunchFault::kCannotRun,
            command.front() + (is_file(name) ? ": is not a program in PATH" : ": is a directory")};
  }
  warn_of_other_copies(*program, ours, warn);
  put_first_in_path(ours);

  SetConsoleCtrlHandler(leave_to_program, TRUE);
  TiedProcess process =
      start(*program, command, showing.nd_catalog ? catalog_library(ours) : std::wstring{});
  DWORD status = 0;
  if (WaitForSingleObject(process.handle(), INFINITE) != WAIT_OBJECT_0 ||
      !GetExitCodeProcess(process.handle(), &status)) {
    throw_last_error("cannot wait for " + command.front());
  }
  // What it has left running in the background stays, as it would without us.
  process.untie();
  std::exit(static_cast<int>(status));
} catch (const std::runtime_error& error) {
  return {LaunchFault::kCannotRun, error.what()};
}

}  // namespace anyverbs::os
