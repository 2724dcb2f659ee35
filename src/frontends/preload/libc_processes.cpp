// Starting and ending programs. fork needs no replacing, since it has handlers.
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>

#include "libc.h"

using namespace anyverbs::preload;

namespace {

// The words of an execl, up to and with the null pointer.
std::vector<char*> words_from(const char* first, std::va_list& rest) {
  std::vector<char*> words{const_cast<char*>(first)};
  while (words.back() != nullptr) words.push_back(va_arg(rest, char*));
  return words;
}

}  // namespace

// Its child would change our tables in the parent's memory.
ANYVERBS_INTERPOSE(pid_t, vfork) { return fork(); }

ANYVERBS_INTERPOSE(int, execve, const char* path, char* const* words, char* const* environment) {
  before_exec();
  return ANYVERBS_NEXT(execve)(path, words, environment);
}

ANYVERBS_INTERPOSE(int, execvpe, const char* name, char* const* words, char* const* environment) {
  before_exec();
  return ANYVERBS_NEXT(execvpe)(name, words, environment);
}

ANYVERBS_INTERPOSE(int, fexecve, int file, char* const* words, char* const* environment) {
  before_exec();
  return ANYVERBS_NEXT(fexecve)(file, words, environment);
}

ANYVERBS_INTERPOSE(int, execv, const char* path, char* const* words) {
  return our_execve(path, words, environ);
}

ANYVERBS_INTERPOSE(int, execvp, const char* name, char* const* words) {
  return our_execvpe(name, words, environ);
}

ANYVERBS_INTERPOSE(int, execl, const char* path, const char* first, ...) {
  std::va_list rest;
  va_start(rest, first);
  const std::vector words = words_from(first, rest);
  va_end(rest);
  return our_execv(path, words.data());
}

ANYVERBS_INTERPOSE(int, execlp, const char* name, const char* first, ...) {
  std::va_list rest;
  va_start(rest, first);
  const std::vector words = words_from(first, rest);
  va_end(rest);
  return our_execvp(name, words.data());
}

ANYVERBS_INTERPOSE(int, execle, const char* path, const char* first, ...) {
  std::va_list rest;
  va_start(rest, first);
  const std::vector words = words_from(first, rest);
  char* const* const environment = va_arg(rest, char* const*);
  va_end(rest);
  return our_execve(path, words.data(), environment);
}

ANYVERBS_INTERPOSE(int, posix_spawn, pid_t* child, const char* path,
                   const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
                   char* const* words, char* const* environment) {
  hand_over_inheritable();
  return ANYVERBS_NEXT(posix_spawn)(child, path, actions, attributes, words, environment);
}

ANYVERBS_INTERPOSE(int, posix_spawnp, pid_t* child, const char* name,
                   const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
                   char* const* words, char* const* environment) {
  hand_over_inheritable();
  return ANYVERBS_NEXT(posix_spawnp)(child, name, actions, attributes, words, environment);
}

ANYVERBS_INTERPOSE(int, posix_spawn_file_actions_adddup2, posix_spawn_file_actions_t* actions,
                   int original, int copy) {
  hand_over(original);
  return ANYVERBS_NEXT(posix_spawn_file_actions_adddup2)(actions, original, copy);
}

ANYVERBS_INTERPOSE(int, system, const char* command) {
  hand_over_inheritable();
  return ANYVERBS_NEXT(system)(command);
}

ANYVERBS_INTERPOSE(std::FILE*, popen, const char* command, const char* mode) {
  hand_over_inheritable();
  return ANYVERBS_NEXT(popen)(command, mode);
}

ANYVERBS_INTERPOSE(void, _exit, int status) {
  before_quick_exit();
  ANYVERBS_NEXT(_exit)(status);
}
ANYVERBS_TWIN(_Exit, _exit);
