// Counts the instructions that one DLL runs for a call, by single-stepping. For Windows on x86-64.
#pragma once

#include <windows.h>

#include <utility>

namespace anyverbs::bench {

struct Steps {
  int instructions = 0;
  int calls = 0;  // Out of the DLL. What they run is not counted.
};

namespace single_step {

constexpr DWORD kTrapFlag = 0x100;

// Other modules run at full speed, and return to this.
[[gnu::naked]] inline void breakpoint() { asm("ud2"); }

struct Trace {
  HMODULE program = nullptr;
  HMODULE counted = nullptr;
  DWORD64 return_address = 0;
  Steps steps;
};
inline Trace trace;

inline LONG WINAPI on_step(EXCEPTION_POINTERS* exception) {
  CONTEXT& cpu = *exception->ContextRecord;
  const auto stop = reinterpret_cast<DWORD64>(breakpoint);
  if (cpu.Rip == stop) {
    cpu.Rip = trace.return_address;
  } else if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP) {
    return EXCEPTION_CONTINUE_SEARCH;
  }
  void* module = nullptr;
  RtlPcToFileHeader(reinterpret_cast<void*>(cpu.Rip), &module);
  const bool has_entered = trace.steps.instructions != 0;
  if (module == trace.counted) {
    ++trace.steps.instructions;
  } else if (module != trace.program) {
    if (has_entered) ++trace.steps.calls;
    trace.return_address = std::exchange(*reinterpret_cast<DWORD64*>(cpu.Rsp), stop);
  }
  const bool goes_on = module == trace.counted || (module == trace.program && !has_entered);
  cpu.EFlags = goes_on ? cpu.EFlags | kTrapFlag : cpu.EFlags & ~kTrapFlag;
  return EXCEPTION_CONTINUE_EXECUTION;
}

}  // namespace single_step

// Counts from where `call` first enters the DLL until it is back in the program.
Steps count_steps(const char* dll, auto call) {
  using namespace single_step;
  trace = {GetModuleHandleA(nullptr), GetModuleHandleA(dll)};
  void* const handler = AddVectoredExceptionHandler(1, on_step);
  asm volatile("pushfq; orq %0, (%%rsp); popfq" ::"i"(kTrapFlag) : "memory", "cc");
  call();
  asm volatile("" ::: "memory");
  RemoveVectoredExceptionHandler(handler);
  return trace.steps;
}

}  // namespace anyverbs::bench
