// Finding providers. Each of these needs a process of its own.
#include <winsock2.h>
// After Winsock.
#include <gmock/gmock.h>
#include <networkdirect/anyverbs_provider.h>
#include <ws2spi.h>

#include <string>
#include <vector>

#include "fixture/endpoint.h"
#include "imports.h"

namespace anyverbs::test {
namespace {

// Wine keeps no catalog, so the test stands in for it.
struct Entry {
  GUID id;
  int version;
  const wchar_t* path;
};
constexpr Entry kCatalog[] = {{{1}, 1, L"version-1.dll"},
                              {ANYVERBS_ND2_PROVIDER_GUID, 0x20000, L"anyverbs-nd.dll"},
                              {{2}, 0x20000, L"uninstalled.dll"},
                              {{3}, 0x20000, L"%VENDOR%-card.dll"}};
constexpr int kOtherProtocols = 50;

int list_protocols(int*, WSAPROTOCOL_INFOW* entries, DWORD* bytes, int* error) {
  std::vector<WSAPROTOCOL_INFOW> all(kOtherProtocols);
  for (const Entry& entry : kCatalog) {
    for (const int family : {AF_INET, AF_INET6}) {
      all.push_back({.dwServiceFlags1 = XP1_GUARANTEED_DELIVERY | XP1_GUARANTEED_ORDER |
                                        XP1_MESSAGE_ORIENTED | XP1_CONNECT_DATA,
                     .dwProviderFlags = PFL_HIDDEN | 0x10,
                     .ProviderId = entry.id,
                     .iVersion = entry.version,
                     .iAddressFamily = family,
                     .iSocketType = -1});
    }
  }
  const DWORD needed = all.size() * sizeof all[0];
  if (std::exchange(*bytes, needed) < needed) {
    *error = WSAENOBUFS;
    return SOCKET_ERROR;
  }
  std::ranges::copy(all, entries);
  return static_cast<int>(all.size());
}

int give_path(GUID* id, wchar_t* path, int* length, int*) {
  lstrcpynW(path, std::ranges::find(kCatalog, *id, &Entry::id)->path, *length);
  return 0;
}

std::vector<std::string> device_names() {
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list{ibv_get_device_list(nullptr),
                                                                  ibv_free_device_list};
  std::vector<std::string> names;
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
    names.emplace_back((*device)->name);
  }
  return names;
}

TEST(Catalog, GivesTheVendorsProviderAndNotOurs) {
  const HMODULE verbs = GetModuleHandleW(L"libibverbs.dll");
  ASSERT_TRUE(replace_import(verbs, L"ws2_32.dll", "WSCEnumProtocols", list_protocols));
  ASSERT_TRUE(replace_import(verbs, L"ws2_32.dll", "WSCGetProviderPath", give_path));
  SetEnvironmentVariableW(L"VENDOR", L"anyverbs-test");

  EXPECT_THAT(device_names(), testing::ElementsAre("nd0", "av_lo"));
  EXPECT_EQ(Device{}.limits().max_srq, 0);  // Ours has some, and would have taken the address.
}

TEST(Setting, NamesProvidersAsPeopleTypeThem) {
  std::wstring folder(MAX_PATH, L'\0');
  folder.resize(GetModuleFileNameW(nullptr, folder.data(), MAX_PATH));
  folder.resize(folder.rfind(L'\\'));
  const std::wstring names =
      L" missing.dll ; kernel32.dll;\"" + folder + L"/Anyverbs-Test-Card.DLL\"; ";
  SetEnvironmentVariableW(L"ANYVERBS_ND_PROVIDER", names.c_str());

  EXPECT_THAT(device_names(), testing::ElementsAre("nd0", "av_lo"));
}

}  // namespace
}  // namespace anyverbs::test
