#include "lookup.h"

#include <dirent.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <new>
#include <span>
#include <string_view>

#include "attributes.h"
#include "base/dat_conf_path.h"
#include "dat_conf.h"
#include "no_cancellation.h"

namespace anyverbs::sysfs {
namespace {

using std::string_view;

// The three folders that we add entries to.
constexpr string_view kClassRoot = "/sys/class/infiniband";
constexpr string_view kVerbsRoot = "/sys/class/infiniband_verbs";
constexpr string_view kDeviceRoot = "/dev/infiniband";
constexpr string_view kRoots[] = {kClassRoot, kVerbsRoot, kDeviceRoot};

thread_local bool locating = false;

// Keeps a lookup from recursing, from being cancelled half way, and from changing errno.
class Locating {
 public:
  Locating() { locating = true; }
  Locating(const Locating&) = delete;
  Locating& operator=(const Locating&) = delete;
  ~Locating() {
    locating = false;
    errno = errno_;
  }

 private:
  int errno_ = errno;
  NoCancellation no_cancellation_;
};

bool really_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// The devices that claim a folder in sysfs which the kernel has not made. Cards are never opened.
class SoftDevices {
 public:
  SoftDevices() {
    for (ibv_device** next = list_.get(); next != nullptr && *next != nullptr; ++next) {
      const std::string path = std::string{kClassRoot} + '/' + (*next)->name;
      if ((*next)->ibdev_path == path && !really_exists(path)) devices_.push_back(*next);
    }
  }

  std::span<ibv_device* const> all() const { return devices_; }

 private:
  // There is no list while the system's libibverbs is making its own, so it sees only cards.
  std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list_{ibv_get_device_list(nullptr),
                                                             ibv_free_device_list};
  std::vector<ibv_device*> devices_;
};

const char* name_in(string_view root, const ibv_device& device) {
  return root == kClassRoot ? device.name : device.dev_name;
}

std::optional<Node> entry_in(string_view root, string_view name) {
  const SoftDevices soft;
  for (ibv_device* const device : soft.all()) {
    if (name != name_in(root, *device)) continue;
    if (root == kClassRoot) return class_entry(*device);
    if (root == kVerbsRoot) return verbs_entry(*device);
    return Node{device->dev_name, Node::Kind::kDevice};
  }
  return {};
}

std::vector<Node> real_entries(const std::string& path) {
  std::vector<Node> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream{opendir(path.c_str()), closedir};
  while (const dirent* const entry = stream ? readdir(stream.get()) : nullptr) {
    const string_view name = entry->d_name;
    if (name != "." && name != "..") entries.push_back({entry->d_name, Node::Kind::kReal});
  }
  return entries;
}

// Cards first, as in the device list. Without a soft device we have nothing to add.
Place root_folder(std::string root) {
  const SoftDevices soft;
  if (soft.all().empty()) return {std::move(root)};
  Node folder{.children = real_entries(root)};
  const Node::Kind kind = root == kDeviceRoot ? Node::Kind::kDevice : Node::Kind::kFolder;
  for (const ibv_device* const device : soft.all()) {
    folder.children.push_back({name_in(root, *device), kind});
  }
  return {std::move(root), std::move(folder)};
}

bool is_root(string_view path) { return std::ranges::find(kRoots, path) != std::end(kRoots); }

bool leads_to_root(const std::string& path) {
  return std::ranges::any_of(
      kRoots, [&](string_view root) { return root == path || root.starts_with(path + '/'); });
}

// Follows a path name by name. Nothing of ours is a link, so within it ".." undoes the last step.
// A real name may be a link, so from the first one on the kernel gets the rest untouched.
class Walk {
 public:
  Place follow(string_view rest) {
    while (!rest.empty()) {
      rest.remove_prefix(1);
      const string_view name = rest.substr(0, rest.find('/'));
      rest.remove_prefix(name.size());
      if (!inside_.empty() && inside_.back()->kind != Node::Kind::kFolder)
        return {.error = ENOTDIR};
      if (name == "..") {
        go_up();
      } else if (!name.empty() && name != "." && !go_down(name)) {
        return inside_.empty() ? Place{walked_.append(rest)} : Place{.error = ENOENT};
      }
    }
    return arrive();
  }

 private:
  void go_up() {
    if (!inside_.empty()) inside_.pop_back();
    if (!walked_.empty()) walked_.resize(walked_.rfind('/'));
  }

  // False if we have no such name.
  bool go_down(string_view name) {
    const std::string parent = walked_;
    walked_.append("/").append(name);
    if (!inside_.empty()) {
      const std::vector<Node>& children = inside_.back()->children;
      const auto child = std::ranges::find(children, name, &Node::name);
      if (child != children.end()) inside_.push_back(&*child);
      return child != children.end();
    }
    if (!is_root(parent)) return leads_to_root(walked_);
    entry_ = really_exists(walked_) ? std::nullopt : entry_in(parent, name);
    if (entry_) inside_.push_back(&*entry_);
    return entry_.has_value();
  }

  Place arrive() {
    if (is_root(walked_)) return root_folder(walked_);
    if (inside_.empty()) return {walked_.empty() ? "/" : walked_};
    if (inside_.back()->kind == Node::Kind::kDevice) return {"/dev/null"};
    return {walked_, *inside_.back()};
  }

  std::string walked_;
  std::optional<Node> entry_;        // The soft device's entry in a root, once we are in it.
  std::vector<const Node*> inside_;  // From that entry down to where we are.
};

}  // namespace

Place locate(const char* path) noexcept {
  const Locating guard;
  try {
    if (string_view{path} == kDatConfPath) {
      return {path, Node{"dat.conf", Node::Kind::kFile, dat_conf()}};
    }
    return Walk{}.follow(path);
  } catch (const std::bad_alloc&) {
    return {.error = ENOMEM};
  }
}

bool is_locating() noexcept { return locating; }

}  // namespace anyverbs::sysfs
