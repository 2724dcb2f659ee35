// DbgPrint, with Windows' sizes of argument, and the Rtl routines that are not inline.
#include <algorithm>
#include <cstdio>
#include <cwchar>
#include <mutex>
#include <string_view>
#include <utility>

#include "standin/ledger.h"

namespace standin {
namespace {

struct DebugOutput {
  std::mutex mutex;
  std::string text;
};

template <class Value>
std::string formatted(const std::string& format, Value value) {
  char text[512];  // DbgPrint's own limit.
  std::snprintf(text, sizeof text, format.c_str(), value);
  return text;
}

// Consumes one conversion, whose % has gone.
std::string convert(std::string_view& format, va_list& arguments) {
  const auto take = [&](std::string_view prefix) {
    const bool found = format.starts_with(prefix);
    if (found) format.remove_prefix(prefix.size());
    return found;
  };
  std::string start = "%";
  while (!format.empty() && std::strchr("-+ #.*0123456789", format[0]) != nullptr) {
    start += format[0] == '*' ? std::to_string(va_arg(arguments, int)) : std::string{format[0]};
    format.remove_prefix(1);
  }
  if (take("%")) return "%";
  if (take("p")) return formatted("%p", va_arg(arguments, void*));
  if (take("s")) return formatted(start + 's', va_arg(arguments, const char*));
  if (take("wZ")) {
    require_irql(PASSIVE_LEVEL, "DbgPrint of Unicode");
    const auto* string = va_arg(arguments, const UNICODE_STRING*);
    return {string->Buffer, string->Buffer + string->Length / sizeof(WCHAR)};
  }
  const bool wide = take("ll") || take("I64") || take("I") || take("z");
  if (!wide && !take("l") && !take("hh")) take("h");
  if (format.empty() || std::strchr("cdiuxX", format[0]) == nullptr) {
    violation("DbgPrint has a conversion that the stand-in or the kernel lacks");
    format = {};
    return {};
  }
  const char type = format[0];
  format.remove_prefix(1);
  return wide ? formatted(start + "ll" + type, va_arg(arguments, long long))
              : formatted(start + type, va_arg(arguments, int));
}

}  // namespace

std::string take_debug_output() {
  auto& output = lasting<DebugOutput>();
  const std::lock_guard guard{output.mutex};
  return std::exchange(output.text, {});
}

}  // namespace standin

ULONG vDbgPrintEx(ULONG, ULONG, PCSTR format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  std::string text;
  for (std::string_view rest = format; !rest.empty();) {
    const char next = rest[0];
    rest.remove_prefix(1);
    text += next == '%' ? standin::convert(rest, copy) : std::string{next};
  }
  va_end(copy);
  auto& output = standin::lasting<standin::DebugOutput>();
  const std::lock_guard guard{output.mutex};
  output.text += text;
  return STATUS_SUCCESS;
}

ULONG DbgPrintEx(ULONG component, ULONG level, PCSTR format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const ULONG status = vDbgPrintEx(component, level, format, arguments);
  va_end(arguments);
  return status;
}

ULONG DbgPrint(PCSTR format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const ULONG status = vDbgPrintEx(0, DPFLTR_INFO_LEVEL, format, arguments);
  va_end(arguments);
  return status;
}

void RtlInitUnicodeString(PUNICODE_STRING string, PCWSTR text) {
  *string = {};
  if (text == nullptr) return;
  string->Length = std::wcslen(text) * sizeof(WCHAR);
  string->MaximumLength = string->Length + sizeof(WCHAR);
  string->Buffer = const_cast<PWSTR>(text);
}

SIZE_T RtlCompareMemory(const void* left, const void* right, SIZE_T bytes) {
  const auto* first = static_cast<const char*>(left);
  return std::mismatch(first, first + bytes, static_cast<const char*>(right)).first - first;
}
