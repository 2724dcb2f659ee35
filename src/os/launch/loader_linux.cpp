#include "launch/loader_linux.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace anyverbs::os {
namespace {

// Lines of "\tsoname => path (address)". Empty if the loader cannot list the program.
std::string list_libraries(const std::filesystem::path& program, const std::string& library_path) {
  Dl_info loader{};
  std::array<int, 2> ends{};
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0) return {};
  if (pipe(ends.data()) != 0) return {};
  const auto [reading, writing] = ends;

  const pid_t child = fork();
  if (child == 0) {
    dup2(writing, STDOUT_FILENO);
    dup2(writing, STDERR_FILENO);
    unsetenv("LD_PRELOAD");
    setenv("LD_LIBRARY_PATH", library_path.c_str(), 1);
    execl(loader.dli_fname, loader.dli_fname, "--list", program.c_str(), nullptr);
    _exit(EXIT_FAILURE);
  }
  close(writing);

  std::string listing;
  std::array<char, 4096> chunk;
  for (ssize_t length = 0; (length = read(reading, chunk.data(), chunk.size())) > 0;) {
    listing.append(chunk.data(), length);
  }
  close(reading);
  if (child > 0) waitpid(child, nullptr, 0);
  return listing;
}

}  // namespace

std::filesystem::path own_program() {
  std::error_code error;
  std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error) return self;
  // A container may have no /proc.
  return std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), error);
}

std::optional<std::filesystem::path> library_loaded_by(const std::filesystem::path& program,
                                                       std::string_view soname,
                                                       const std::string& library_path) {
  // $ORIGIN is where the file really is, not where a link to it is.
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(program, error);
  if (error) return {};

  const std::string listing = list_libraries(file, library_path);
  const std::string label = std::string{"\t"}.append(soname).append(" => ");
  const std::size_t at = listing.find(label);
  if (at == std::string::npos) return {};
  std::string_view line = std::string_view{listing}.substr(at + label.size());
  line = line.substr(0, line.find('\n'));
  const std::size_t address = line.rfind(" (0x");
  if (address == std::string_view::npos) return {};
  return line.substr(0, address);
}

}  // namespace anyverbs::os
