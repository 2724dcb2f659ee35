// Standing in for the C library's functions, in a library that is preloaded.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <type_traits>

// Begins the definition of the symbol `name`. A C++ name of its own keeps it clear of the C
// library's declaration, which promises such things as a path that is not null.
#define ANYVERBS_INTERPOSE(Returned, name, ...)                                   \
  [[gnu::visibility("default")]] Returned our_##name(__VA_ARGS__) __asm__(#name); \
  Returned our_##name(__VA_ARGS__)

// Exports `name` as `twin` too. With 64-bit longs, the large-file functions are the plain ones.
#define ANYVERBS_TWIN(twin, name) \
  [[gnu::visibility("default"), gnu::alias(#name)]] decltype(our_##name) our_##twin __asm__(#twin)
static_assert(sizeof(long) == 8, "the large-file functions would need definitions of their own");

// The function that the program would have called without us.
#define ANYVERBS_NEXT(name) ::anyverbs::interpose::Next<#name, decltype(our_##name)>::get()

namespace anyverbs::interpose {

template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size];
};

template <SymbolName Name, class Function>
class Next {
 public:
  static Function* get() {
    static_cast<void>(kFoundAtLoad);
    Function* const known = address_.load(std::memory_order_relaxed);
    return known != nullptr ? known : find();
  }

 private:
  static Function* find() {
    auto* const found = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, Name.text));
    if (found == nullptr) dlerror();  // An older C library, whose programs will not ask for it.
    address_.store(found, std::memory_order_relaxed);
    return found;
  }

  static constinit inline std::atomic<Function*> address_{};
  // dlsym takes a lock, which a signal handler must not. Only the constructors of libraries that
  // start before us call first.
  static inline const bool kFoundAtLoad = find() != nullptr;
};

// How a function with this result reports `error`.
template <class Returned>
Returned failure(int error) {
  errno = error;
  if constexpr (std::is_pointer_v<Returned>) {
    return nullptr;
  } else {
    return -1;
  }
}

}  // namespace anyverbs::interpose
