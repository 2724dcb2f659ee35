#include "netdirect/providers.h"

#include "catalog/catalog.h"
#include "support/log.h"
#include "support/settings.h"

namespace anyverbs::netdirect {
namespace {

std::wstring to_wide(const std::string& text) {
  const auto size = static_cast<int>(text.size());
  std::wstring wide(size, L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(const std::wstring& wide) {
  const auto size = static_cast<int>(wide.size());
  std::string text(3 * size, '\0');
  text.resize(
      WideCharToMultiByte(CP_UTF8, 0, wide.data(), size, text.data(), 3 * size, nullptr, nullptr));
  return text;
}

const wchar_t* file_name(const std::wstring& path) {
  return path.c_str() + (path.find_last_of(L"\\/") + 1);
}

// A bare name is looked for as any DLL is. With a folder, what the DLL needs is looked for there.
HMODULE load_library(const std::wstring& path) {
  if (file_name(path) == path.c_str()) return LoadLibraryW(path.c_str());
  std::wstring full(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  GetFullPathNameW(path.c_str(), full.size(), full.data(), nullptr);
  return LoadLibraryExW(full.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
}

// A provider may insist on its class id, which only the catalog has.
catalog::Provider named(const std::string& name, const std::vector<catalog::Provider>& listed) {
  catalog::Provider wanted{.path = to_wide(name)};
  for (const catalog::Provider& entry : listed) {
    if (lstrcmpiW(file_name(entry.path), file_name(wanted.path)) == 0) wanted.id = entry.id;
  }
  return wanted;
}

Result<Ref<IND2Provider>> load(const catalog::Provider& candidate) {
  const HMODULE module = load_library(candidate.path);
  if (module == nullptr) {
    return GetLastError() == ERROR_BAD_EXE_FORMAT
               ? invalid("it, or a DLL that it needs, is not a 64-bit DLL")
               : Error{Errc::kNotFound, "it, or a DLL that it needs, cannot be loaded"};
  }
  auto* const get = reinterpret_cast<HRESULT(WINAPI*)(REFCLSID, REFIID, void**)>(
      reinterpret_cast<void (*)()>(GetProcAddress(module, "DllGetClassObject")));
  if (get == nullptr) return invalid("it has no DllGetClassObject");

  Ref<IND2Provider> provider;
  if (get(candidate.id, IID_IND2Provider, into(provider)) == S_OK) return provider;
  Ref<IClassFactory> factory;
  if (get(candidate.id, __uuidof(IClassFactory), into(factory)) == S_OK &&
      factory->CreateInstance(nullptr, IID_IND2Provider, into(provider)) == S_OK) {
    return provider;
  }
  return invalid("it does not offer NetworkDirect version 2");
}

}  // namespace

Result<std::vector<Provider>> load_providers() {
  WSADATA winsock{};
  WSAStartup(MAKEWORD(2, 2), &winsock);  // Providers count on it.

  // Ours would lead back to the soft devices, which are listed anyway.
  std::vector<catalog::Provider> listed = catalog::providers();
  std::erase_if(listed, [](const catalog::Provider& entry) {
    return entry.version != 2 || catalog::is_ours(entry.id);
  });
  std::vector<catalog::Provider> chosen;
  for (const std::string& name : settings().nd_providers) chosen.push_back(named(name, listed));

  std::vector<Provider> providers;
  for (const catalog::Provider& candidate : chosen.empty() ? listed : chosen) {
    const std::string path = to_utf8(candidate.path);
    const Result<Ref<IND2Provider>> loaded = load(candidate);
    if (loaded) {
      providers.push_back({path, *loaded});
    } else {
      log(LogLevel::kError, "the NetworkDirect provider \"%s\" is not used: %s", path.c_str(),
          loaded.error().reason);
    }
  }
  if (providers.empty() && !chosen.empty()) {
    return Error{Errc::kNoDevice, "ANYVERBS_ND_PROVIDER names no provider that can be used"};
  }
  return providers;
}

}  // namespace anyverbs::netdirect
