// docs/drop-in.md explains the variables that this sets.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string_view>

#include "base/dat_conf_path.h"
#include "launch/launch.h"
#include "launch/loader_linux.h"

namespace anyverbs::os {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;
using Warn = std::function<void(const std::string&)>;

// LD_PRELOAD has no quoting, but a bare name is looked up in LD_LIBRARY_PATH. So each library also
// has a name that nobody else's has, for when its path cannot be given.
struct Library {
  const char* soname;
  const char* unique_name;
};
constexpr Library kVerbs{"libibverbs.so.1", "libanyverbs-verbs.so"};
constexpr Library kConnections{"librdmacm.so.1", "libanyverbs-rdmacm.so"};
constexpr Library kSysfs{"libanyverbs-sysfs.so", "libanyverbs-sysfs.so"};
constexpr Library kSockets{"libanyverbs-sockets.so", "libanyverbs-sockets.so"};

constexpr const char* kAlias = "libanyverbs-next.so";
constexpr const char* kAliasFolder = "anyverbs";
constexpr const char* kPathSeparators = ":;";
constexpr const char* kPreloadSeparators = ": ";

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Keeps empty words, which mean the current folder in a search path.
Words split(std::string_view list, std::string_view separators) {
  Words words;
  if (list.empty()) return words;
  for (std::size_t end = 0; end != std::string_view::npos; list.remove_prefix(end + 1)) {
    end = list.find_first_of(separators);
    words.emplace_back(list.substr(0, end));
  }
  return words;
}

std::string join(const Words& words) {
  std::string list;
  for (const std::string& word : words) list += (&word == words.data() ? "" : ":") + word;
  return list;
}

bool contains_any(const fs::path& path, const char* characters) {
  return path.native().find_first_of(characters) != std::string::npos;
}

bool readable(const fs::path& file) { return access(file.c_str(), R_OK) == 0; }

// True of any build of AnyVerbs, not only this one.
bool holds_anyverbs(const fs::path& folder) { return readable(folder / kVerbs.unique_name); }

// Whether `anyverbs run` puts this in LD_PRELOAD.
bool is_our_preload(const fs::path& entry) {
  return std::ranges::any_of(
      std::array{kVerbs, kConnections, kSysfs, kSockets}, [&](const Library& library) {
        return entry == library.unique_name ||
               (entry.filename() == library.soname && holds_anyverbs(entry.parent_path()));
      });
}

// The file that execvp will choose.
std::optional<fs::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* const path = std::getenv("PATH");
  for (const fs::path folder : split(path != nullptr ? path : "/bin:/usr/bin", ":")) {
    std::error_code error;
    const fs::path file = folder / name;
    if (fs::is_regular_file(file, error) && access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

bool changes_identity(const fs::path& program) {
  struct stat file {};
  if (stat(program.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return false;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid());
}

// Whether our library brings `library` in by itself.
bool is_aliased(const fs::path& library, const fs::path& ours) {
  std::error_code error;
  for (const fs::path& folder : fs::directory_iterator{ours / kAliasFolder, error}) {
    if (fs::equivalent(folder / kAlias, library, error)) return true;
  }
  return false;
}

// The rdma-core that the program would have used, if that is not the distribution's. Its vendor
// libraries work with no other.
std::optional<fs::path> private_rdma_core(const fs::path& program, const Words& library_path,
                                          const fs::path& ours) {
  std::optional<fs::path> library = library_loaded_by(program, kVerbs.soname, join(library_path));
  // A script, or a program that calls dlopen, would search the path.
  for (const fs::path folder : library_path) {
    if (!library && readable(folder / kVerbs.soname)) library = folder / kVerbs.soname;
  }
  if (!library || holds_anyverbs(library->parent_path()) || is_aliased(*library, ours)) return {};
  std::error_code error;
  return fs::absolute(*library, error);
}

// The user's own preloads stay first, so that they can wrap verbs calls. Then come our libraries,
// whose sonames thereby win even over a DT_RPATH, and last the rdma-core to chain behind them.
Words preloads(const fs::path& ours, const std::vector<Library>& libraries,
               const std::optional<fs::path>& rdma_core, const Warn& warn) {
  Words before;
  Words behind;
  for (const fs::path library : split(variable("LD_PRELOAD"), kPreloadSeparators)) {
    if (library.empty() || is_our_preload(library)) continue;
    if (!library.filename().native().starts_with("libibverbs.so")) {
      before.push_back(library);
    } else if (library.has_parent_path() && !holds_anyverbs(library.parent_path())) {
      behind.push_back(library);
    }
  }
  if (behind.empty() && rdma_core) {
    if (contains_any(*rdma_core, kPreloadSeparators)) {
      warn("cannot chain " + rdma_core->string() + ": its path has a space or a colon");
    } else {
      behind.push_back(*rdma_core);
    }
  }
  const bool by_name = contains_any(ours, kPreloadSeparators);
  for (const Library& library : libraries) {
    before.push_back(by_name ? library.unique_name : ours / library.soname);
  }
  before.insert(before.end(), behind.begin(), behind.end());
  return before;
}

// AddressSanitizer refuses to start behind a preloaded library, in case that replaces malloc.
void excuse_preload_to_sanitizer() {
  const std::string option = "verify_asan_link_order=";
  const std::string options = variable("ASAN_OPTIONS");
  if (options.find(option) != std::string::npos) return;
  set_environment("ASAN_OPTIONS", option + "0" + (options.empty() ? "" : ":") + options);
}

// A file of the user's own choosing stays in force.
void supply_dat_conf(bool can_be_shown) {
  const std::string chosen = variable("DAT_OVERRIDE");
  if (can_be_shown && chosen.empty()) set_environment("DAT_OVERRIDE", kDatConfPath);
  if (!can_be_shown && chosen == kDatConfPath) unsetenv("DAT_OVERRIDE");
}

LaunchFailure explain(const std::string& name, const std::optional<fs::path>& program, int error) {
  std::error_code ignored;
  if (program && fs::is_directory(*program, ignored)) {
    return {LaunchFault::kCannotRun, name + ": is a directory"};
  }
  if (error != ENOENT) return {LaunchFault::kCannotRun, name + ": " + std::strerror(error)};
  if (program && fs::exists(*program, ignored)) {
    return {LaunchFault::kCannotRun,
            name + ": its interpreter was not found (check the #! line, and its line ending)"};
  }
  if (!program && fs::is_regular_file(name, ignored)) {
    return {LaunchFault::kNotFound, name + ": not found in PATH; did you mean ./" + name + "?"};
  }
  return {LaunchFault::kNotFound, name + ": not found"};
}

}  // namespace

void set_environment(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

LaunchFailure launch(const Words& command, Showing showing, const Warn& warn) {
  const fs::path ours = own_program().parent_path().parent_path() / "lib";
  std::vector<Library> libraries{kVerbs, kConnections};
  // As with its other options, an outer `anyverbs run` is still in force.
  if (showing.sockets || variable("LD_PRELOAD").find(kSockets.soname) != std::string::npos) {
    libraries.push_back(kSockets);
  }
  if (showing.sysfs) libraries.push_back(kSysfs);
  for (const Library& library : libraries) {
    if (readable(ours / library.soname)) continue;
    return {LaunchFault::kOurs, "cannot read " + (ours / library.soname).string() +
                                    ": keep the bin and lib folders side by side"};
  }
  if (contains_any(ours, kPathSeparators)) {
    return {LaunchFault::kOurs,
            "the dynamic loader cannot search " + ours.string() + ": its path has a : or a ;"};
  }

  const std::string& name = command.front();
  const std::optional<fs::path> program = find_program(name);
  if (program && changes_identity(*program)) {
    warn(name +
         " is set-user-ID or set-group-ID, so it will not load AnyVerbs; "
         "to use sudo, write `sudo anyverbs run ...`");
  }

  // Dropping what an outer `anyverbs run` added keeps nested runs from piling up.
  Words library_path = split(variable("LD_LIBRARY_PATH"), kPathSeparators);
  std::erase_if(library_path, holds_anyverbs);
  const auto rdma_core = program ? private_rdma_core(*program, library_path, ours) : std::nullopt;
  library_path.insert(library_path.begin(), ours);
  set_environment("LD_LIBRARY_PATH", join(library_path));
  set_environment("LD_PRELOAD", join(preloads(ours, libraries, rdma_core, warn)));
  excuse_preload_to_sanitizer();
  supply_dat_conf(showing.sysfs);

  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(name.c_str(), arguments.data());
  return explain(name, program, errno);
}

}  // namespace anyverbs::os
