// What the command line needs from the operating system, apart from launching. Text is UTF-8.
// Failures are thrown.
#pragma once

#include <chrono>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct sockaddr;

namespace anyverbs::os {

bool error_stream_is_terminal();
// Whether standard output is a terminal that takes escape sequences, from now on.
bool output_is_a_screen();

// A function of the libibverbs that is loaded, or null. That may be rdma-core's, with which the
// command would not start if it imported a function that only AnyVerbs has.
using AnyFunction = void (*)();
AnyFunction find_verbs_function(const char* name);

// These take the `fd` of an event channel or a completion channel.
void make_non_blocking(int channel);
// It may return early. A negative time means no limit.
void wait_until_readable(std::initializer_list<int> channels, std::chrono::milliseconds time);

// In numbers, and without the port.
std::string address_text(const sockaddr& address);
// Explains what rdma_getaddrinfo has just returned.
std::string resolver_error_text(int code);

// What ends the name of a program's file.
extern const char* const kProgramSuffix;
// The path of that file in this program's folder, if it exists.
std::optional<std::string> file_beside_program(const std::string& name);

// Runs another process of this program on the same streams, and returns its exit status; for a
// signal, 128 plus the number. It ends with this process.
int run_again(const std::vector<std::string>& arguments);

// Another process of this program. It ends with this object, or with this process however that
// ends. Make it on the main thread, before any verbs call.
class Twin {
 public:
  explicit Twin(const std::vector<std::string>& arguments);
  ~Twin();

  // The next line of its standard output. Empty if it has ended, or takes too long.
  std::string read_line(std::chrono::milliseconds patience);
  // Gives it time to end by itself.
  void await_exit(std::chrono::milliseconds patience);

 private:
  struct Native;
  std::unique_ptr<Native> native_;
};

}  // namespace anyverbs::os
