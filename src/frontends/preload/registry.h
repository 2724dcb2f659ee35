// The descriptors that we have a hand in. Each is a true one of the kernel's, so whatever we do not
// stand in for still works. All that is in this folder runs under the one lock.
#pragma once

#include <array>
#include <cerrno>
#include <memory>
#include <mutex>
#include <vector>

#include "inside.h"
#include "os/lock.h"

namespace anyverbs::preload {

class Tracked : public std::enable_shared_from_this<Tracked> {
 public:
  virtual ~Tracked() = default;

  bool is_tracked() const { return !descriptors_.empty(); }
  // Any of its numbers, or -1.
  int descriptor() const { return descriptors_.empty() ? -1 : descriptors_.front(); }
  const std::vector<int>& descriptors() const { return descriptors_; }

  // Just before the number is closed.
  virtual void on_closing(int /*descriptor*/, bool /*is_last*/) {}
  virtual void after_fork_in_child() {}

 private:
  friend class Registry;
  std::vector<int> descriptors_;
};

class Registry {
 public:
  using Guard = std::unique_lock<os::Lock>;
  // Linux's default for fs.nr_open. Higher numbers stay ordinary.
  static constexpr unsigned kDescriptors = 1 << 20;

  // These three take no lock.
  static bool tracks(int descriptor) {
    return static_cast<unsigned>(descriptor) < kDescriptors &&
           std::atomic_ref{tracked[descriptor]}.load(std::memory_order_relaxed);
  }
  // Whether a call on `descriptor` is ours to answer.
  static bool claims(int descriptor) { return tracks(descriptor) && !Inside::now(); }
  static bool claims_any() { return used.load(std::memory_order_relaxed) && !Inside::now(); }
  static os::Lock& lock() { return mutex; }

  template <class Kind = Tracked>
  static std::shared_ptr<Kind> find(int descriptor) {
    return std::dynamic_pointer_cast<Kind>(find_any(descriptor));
  }
  template <class Kind = Tracked>
  static std::vector<std::shared_ptr<Kind>> all() {
    std::vector<std::shared_ptr<Kind>> found;
    for (const int descriptor : numbers()) {
      std::shared_ptr<Kind> each = find<Kind>(descriptor);
      if (each && each->descriptor() == descriptor) found.push_back(std::move(each));
    }
    return found;
  }
  static std::vector<int> numbers();

  static void add(int descriptor, std::shared_ptr<Tracked> what);
  static void before_closing(int descriptor);
  // Its numbers are ordinary from now on.
  static void drop(Tracked& what);

 private:
  static std::shared_ptr<Tracked> find_any(int descriptor);
  static void remove(int descriptor);

  static constinit inline std::array<bool, kDescriptors> tracked{};
  static constinit inline std::atomic<bool> used{false};
  static constinit inline os::Lock mutex;
};

// For the rest of a scope: inside, with the lock. The program's errno is left as it was.
class Entered {
 public:
  Registry::Guard& guard() { return guard_; }

 private:
  struct KeptErrno {
    ~KeptErrno() { errno = value; }
    int value = errno;
  } errno_;
  Inside inside_;
  Registry::Guard guard_{Registry::lock()};
};

// Lets go of the lock for the rest of a scope.
class Unlocked {
 public:
  explicit Unlocked(Registry::Guard& guard) : guard_{guard} { guard.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { guard_.lock(); }

 private:
  Registry::Guard& guard_;
};

}  // namespace anyverbs::preload
