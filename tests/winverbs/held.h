// Owns a reference to an interface.
#pragma once

#include <rdma/winverbs.h>

#include <memory>

namespace winverbs_tests {

struct Release {
  void operator()(IUnknown* object) const { object->Release(); }
};

template <class Interface>
using Held = std::unique_ptr<Interface, Release>;

// An argument through which a call gives an object. The owner has it when the statement ends.
template <class Interface>
class Into {
 public:
  explicit Into(Held<Interface>& owner) : owner_{owner} {}
  Into(const Into&) = delete;
  Into& operator=(const Into&) = delete;
  ~Into() { owner_.reset(given_); }

  operator Interface**() { return &given_; }
  operator void**() { return reinterpret_cast<void**>(&given_); }

 private:
  Held<Interface>& owner_;
  Interface* given_ = nullptr;
};

template <class Interface>
Into<Interface> into(Held<Interface>& owner) {
  return Into<Interface>{owner};
}

}  // namespace winverbs_tests
