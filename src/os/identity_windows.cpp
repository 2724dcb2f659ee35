#include <array>

#include "os/identity.h"
#include "os/win32.h"

namespace anyverbs::os {

std::string program_name() {
  std::array<wchar_t, 4 * MAX_PATH> buffer;
  std::wstring_view name{buffer.data(), GetModuleFileNameW(nullptr, buffer.data(), buffer.size())};
  name.remove_prefix(name.find_last_of(L"\\/") + 1);
  std::string text(3 * name.size(), '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, name.data(), static_cast<int>(name.size()),
                                  text.data(), static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

bool is_trusted(const LocalSocket& caller) { return caller.peer().same_user; }

}  // namespace anyverbs::os
