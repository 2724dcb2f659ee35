#include <algorithm>
#include <filesystem>
#include <fstream>

#include "fixture.h"

namespace dapl_test {
namespace {

using namespace std::string_literals;

class Registry : public testing::Test {
 protected:
  ~Registry() override {
    SetEnvironmentVariableW(L"DAT_OVERRIDE", nullptr);
    std::filesystem::remove(path);
  }

  void save(const std::string& text) const {
    std::ofstream{path, std::ios::binary} << text;
    SetEnvironmentVariableW(L"DAT_OVERRIDE", path.c_str());
  }
  static DAT_RETURN try_opening(const char* name) {
    DAT_EVD_HANDLE errors = {};
    DAT_IA_HANDLE ia = {};
    const DAT_RETURN status = dat_ia_open(name, 1, &errors, &ia);
    return status != DAT_SUCCESS ? status : dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG);
  }
  static std::vector<std::string> names() {
    std::array<DAT_PROVIDER_INFO, 32> providers{};
    std::array<DAT_PROVIDER_INFO*, 32> list{};
    std::ranges::transform(providers, list.begin(), [](auto& each) { return &each; });
    DAT_COUNT count = 0;
    EXPECT_DONE(dat_registry_list_providers(list.size(), &count, list.data()));
    std::vector<std::string> found(count);
    for (DAT_COUNT at = 0; at < count; ++at) found[at] = providers.at(at).ia_name;
    return found;
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     (L"d\u00E4t " + std::to_wstring(GetCurrentProcessId()));
};

std::string entry_line(const std::string& name, const std::string& adapter = "IbalHca0 1") {
  return name + R"( u2.0 nonthreadsafe default "C:\Program Files\dapl2.dll" ri.2.0 ")" + adapter +
         "\" \"\"";
}

std::string as_utf16(const std::string& text, bool big_endian) {
  std::string bytes = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char each : text) bytes += big_endian ? "\0"s + each : each + "\0"s;
  return bytes;
}

TEST_F(Registry, ABuiltInNameIsListedAsThreadSafe) {
  DAT_PROVIDER_INFO first{};
  DAT_PROVIDER_INFO* list = &first;
  DAT_COUNT count = 0;
  EXPECT_DONE(dat_registry_list_providers(1, &count, &list));
  EXPECT_EQ(first.is_thread_safe, DAT_TRUE);
}

TEST_F(Registry, EveryListedNameOpensWithNoFile) {
  const std::vector<std::string> all = names();
  ASSERT_FALSE(all.empty());
  EXPECT_EQ(all.front() == "nd0", is_netdirect());
  for (const std::string& name : all) EXPECT_DONE(try_opening(name.c_str())) << name;
  EXPECT_DONE(try_opening("ND0"));
  EXPECT_DAT(try_opening("mine"), DAT_PROVIDER_NOT_FOUND);
  EXPECT_DAT(try_opening(nullptr), DAT_INVALID_PARAMETER);
}

TEST_F(Registry, ReadsTheFileAsPeopleSaveIt) {
  const std::string line = entry_line("mine");
  for (const std::string& text : {
           line,
           "# A comment\r\n\r\n" + line + " # Another\r\n",
           "# A comment\r" + line + '\r',
           "\xEF\xBB\xBF" + line,
           as_utf16(line + "\r\n", false),
           as_utf16(line + "\r\n", true),
           "  mine\tU2.0\tNonThreadSafe  DEFAULT\tdapl2.dll\tri.2.0\t\"ibalhca0\t1\"\t\"\"  \n"s,
           "mine\u00A0u2.0 threadsafe default dapl2.dll ri.2.0 \u201Crdma_dev0 1\u201D\n"s,
           "half a line\nopen \"quotation\n" + entry_line("long") + " ninth\n" + line,
       }) {
    save(text);
    EXPECT_EQ(names().front(), "mine") << text;
    EXPECT_DONE(try_opening("MINE")) << text;
  }
}

TEST_F(Registry, TheVariableMayHaveQuotesAndBlanks) {
  save(entry_line("mine"));
  SetEnvironmentVariableW(L"DAT_OVERRIDE", (L'"' + path.wstring() + L"\" ").c_str());
  EXPECT_DONE(try_opening("mine"));
}

TEST_F(Registry, AnEntryNamesADeviceOrAnAddress) {
  const Side side;
  const std::string address =
      inet_ntoa(reinterpret_cast<sockaddr_in*>(side.limits.ia_address_ptr)->sin_addr);
  save(entry_line("device", names().front() + " 1") + '\n' + entry_line("address", address + " 0") +
       '\n' + entry_line("ibnic0v2", "absent 1") + '\n' + entry_line("beyond", "IbalHca99 1") +
       "\nold u1.2 threadsafe default dapl.dll ri.1.2 \"IbalHca0 1\" \"\"");
  EXPECT_DONE(try_opening("device"));
  EXPECT_DONE(try_opening("address"));
  for (const char* const name : {"ibnic0v2", "beyond", "old"}) {
    EXPECT_DAT(try_opening(name), DAT_PROVIDER_NOT_FOUND) << name;
  }
}

TEST_F(Registry, AFileThatIsMissingOrNoTextLeavesTheUsualNames) {
  const std::vector<std::string> usual = names();
  save("\xFF\xFE\0\xD8\"\x01\0\0\0"s);
  EXPECT_EQ(names(), usual);
  SetEnvironmentVariableW(L"DAT_OVERRIDE", L"C:\\\u65E0\xD800.conf");
  EXPECT_EQ(names(), usual);
  SetEnvironmentVariableW(L"DAT_OVERRIDE", path.parent_path().c_str());
  EXPECT_EQ(names(), usual);
}

}  // namespace
}  // namespace dapl_test
