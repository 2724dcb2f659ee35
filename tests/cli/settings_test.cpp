// Settings as people type them.
#include "support/settings.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/device_choice.h"

namespace anyverbs {
namespace {

Settings parse(std::vector<const char*> environment) {
  environment.push_back(nullptr);
  return parse_settings(environment.data());
}

bool mentions(const Settings& parsed, const std::string& text) {
  return parsed.error.find(text) != std::string::npos;
}

TEST(Settings, OtherVariablesAndEmptyValuesLeaveTheDefaults) {
  const Settings parsed = parse({"PATH=/bin", "ANYVERBS=1", "anyverbs_dir=/x", "MY_ANYVERBS_PORT=x",
                                 "odd", "ANYVERBS_PORT=", "ANYVERBS_LOG= \r", "ANYVERBS_TYPO="});
  EXPECT_EQ(parsed.error, "");
  EXPECT_EQ(parsed.port, 4791);
  EXPECT_EQ(parsed.log, LogLevel::kWarn);
  EXPECT_EQ(parsed.link, LinkChoice::kAuto);
  EXPECT_FALSE(parsed.zero_copy);
  EXPECT_TRUE(parsed.kernel_copy);
}

TEST(Settings, CaseSpacesAndCarriageReturnsDoNotMatter) {
  const Settings parsed =
      parse({"ANYVERBS_PORT= 65535\r", "anyverbs_log=Debug", "ANYVERBS_LINK =\tUDP ",
             "ANYVERBS_ZERO_COPY=Yes\r\n", "ANYVERBS_KERNEL_COPY=OFF"});
  EXPECT_EQ(parsed.error, "");
  EXPECT_EQ(parsed.port, 65535);
  EXPECT_EQ(parsed.log, LogLevel::kDebug);
  EXPECT_EQ(parsed.link, LinkChoice::kUdp);
  EXPECT_TRUE(parsed.zero_copy);
  EXPECT_FALSE(parsed.kernel_copy);
}

constexpr DeviceName kPresent[] = {{"mlx5_0", DeviceKind::kSystem},
                                   {"nd0", DeviceKind::kNetDirect},
                                   {"av_eth0", DeviceKind::kSoft},
                                   {"av_ETH0", DeviceKind::kSoft}};

DeviceChoice choice_of(const std::string& value) {
  return choose_devices(parse({("ANYVERBS_DEVICES=" + value).c_str()}).devices, kPresent);
}

TEST(DeviceChoice, FollowsTheWordsAndNamesEachDeviceOnce) {
  using Order = std::vector<std::size_t>;
  for (const auto& [value, order] : {std::pair{"", Order{0, 1, 2, 3}},
                                     {"soft, CARD", {2, 3, 0, 1}},
                                     {"netdirect system", {1, 0}},
                                     {"ND0,card,nd0", {1, 0}},
                                     {"av_ETH0", {3}},
                                     {"av_Eth0", {2, 3}}}) {
    EXPECT_EQ(choice_of(value).chosen, order) << value;
    EXPECT_EQ(choice_of(value).complaint, "") << value;
  }
}

TEST(DeviceChoice, NeverFallsBackOnWhatWasNotNamed) {
  const DeviceChoice choice = choice_of("mlx5,mlx5_0:1");
  EXPECT_TRUE(choice.chosen.empty());
  EXPECT_EQ(choice.complaint,
            "ANYVERBS_DEVICES: no device matches \"mlx5\", \"mlx5_0:1\"; use card, soft, or one of "
            "mlx5_0, nd0, av_eth0, av_ETH0");
}

TEST(DeviceChoice, AKindThatIsAbsentIsNotSuggested) {
  const std::vector<std::string> words{"card"};
  const std::vector<DeviceName> present{{"av_lo", DeviceKind::kSoft}};
  EXPECT_EQ(choose_devices(words, present).complaint,
            "ANYVERBS_DEVICES: no device matches \"card\"; unset it to use the other kinds");
}

TEST(DeviceChoice, OnlyKindsRuleAKindOut) {
  const auto rules_out_providers = [](const std::vector<std::string>& words) {
    return rules_out(words, DeviceKind::kNetDirect);
  };
  EXPECT_TRUE(rules_out_providers({"Soft", "system"}));
  EXPECT_FALSE(rules_out_providers({}));
  EXPECT_FALSE(rules_out_providers({"soft", "card"}));
  EXPECT_FALSE(rules_out_providers({"nd0"}));
}

TEST(Settings, EverySpellingOfASwitch) {
  for (const std::string word : {"1", "on", "yes", "true"}) {
    EXPECT_TRUE(parse({("ANYVERBS_ZERO_COPY=" + word).c_str()}).zero_copy) << word;
  }
  for (const std::string word : {"0", "off", "no", "false"}) {
    EXPECT_FALSE(parse({("ANYVERBS_KERNEL_COPY=" + word).c_str()}).kernel_copy) << word;
  }
}

TEST(Settings, SysfsIsSuppliedUnlessSwitchedOff) {
  EXPECT_TRUE(parse({}).sysfs);
  EXPECT_FALSE(parse({"ANYVERBS_SYSFS=0"}).sysfs);
}

TEST(Settings, EveryLogLevel) {
  EXPECT_EQ(parse({"ANYVERBS_LOG=off"}).log, LogLevel::kOff);
  EXPECT_EQ(parse({"ANYVERBS_LOG=error"}).log, LogLevel::kError);
  EXPECT_EQ(parse({"ANYVERBS_LOG=info"}).log, LogLevel::kInfo);
  EXPECT_EQ(parse({"ANYVERBS_LOG=warn"}).error, "");
  EXPECT_EQ(parse({"ANYVERBS_LOG=warning"}).error, "");
}

TEST(Settings, QuotesAroundAValueAreNoPartOfIt) {
  const Settings parsed =
      parse({"ANYVERBS_ND_IMMEDIATE=\"1\" ", "ANYVERBS_PORT='4792'", "ANYVERBS_LOG=\"\"",
             "ANYVERBS_DEVICES='nd0, soft'", R"(ANYVERBS_ND_PROVIDER="a b.dll";"c.dll")"});
  EXPECT_EQ(parsed.error, "");
  EXPECT_TRUE(parsed.nd_immediate);
  EXPECT_EQ(parsed.port, 4792);
  EXPECT_EQ(parsed.devices, (std::vector<std::string>{"nd0", "soft"}));
  EXPECT_EQ(parsed.nd_providers, (std::vector<std::string>{"a b.dll", "c.dll"}));
  EXPECT_NE(parse({"ANYVERBS_PORT=\"4792"}).error, "");
}

TEST(Settings, ABadPortIsQuotedBack) {
  for (const std::string word :
       {"0", "65536", "-1", "47 91", "4791x", "0x12b7", "4791.0", "roce", "4294972087"}) {
    const Settings parsed = parse({("ANYVERBS_PORT=" + word).c_str()});
    EXPECT_TRUE(mentions(parsed, "ANYVERBS_PORT=\"" + word + '"')) << parsed.error;
    EXPECT_TRUE(mentions(parsed, "1 to 65535")) << parsed.error;
  }
}

TEST(Settings, AnUnknownNameIsListedWithTheKnownOnes) {
  const Settings parsed = parse({"ANYVERBS_ZEROCOPY=1"});
  EXPECT_TRUE(mentions(parsed, "ANYVERBS_ZEROCOPY is not a setting")) << parsed.error;
  EXPECT_TRUE(mentions(parsed, "ANYVERBS_ZERO_COPY")) << parsed.error;
}

TEST(Faults, EverySpellingMeansTheSame) {
  const Faults expected{
      .loss = 0.005, .reorder = 0.01, .duplicate = 1, .delay = 2'000'000, .cut = 1000, .seed = 7};
  for (const std::string list :
       {"loss=0.5%,delay=2ms,reorder=1%,duplicate=100%,cut=1000,seed=7",
        " LOSS = .5 % , Delay = 2 MS ; reorder=1.0%;duplicate=100%,,cut=1000,seed=7,\r\n",
        "seed=7 cut=1000 loss=0.5 % delay=2000 \xC2\xB5s\treorder =1%\r\nduplicate=1e2%",
        "\"cut=1000,seed=7,loss=0.5%,delay=0.002s,reorder=1%,duplicate=100%\""}) {
    const Settings parsed = parse({("ANYVERBS_FAULTS=" + list).c_str()});
    EXPECT_EQ(parsed.error, "");
    EXPECT_EQ(parsed.faults, expected) << list;
  }
  EXPECT_EQ(to_text(expected), "loss=0.5%,delay=2ms,reorder=1%,duplicate=100%,cut=1000,seed=7");
}

TEST(Faults, NoneAreOnUnlessOneIsAboveZero) {
  for (const std::string list : {"", "off", "None", "loss=0,delay=0ms,seed=3"}) {
    const Settings parsed = parse({("ANYVERBS_FAULTS=" + list).c_str()});
    EXPECT_EQ(parsed.error, "");
    EXPECT_FALSE(parsed.taps_packets()) << list;
  }
  EXPECT_TRUE(parse({"ANYVERBS_FAULTS=cut=0"}).taps_packets());
}

TEST(Faults, WhatIsAmbiguousOrWrongIsNamed) {
  for (const auto& [list, cause] : {std::pair{"loss=0.01", "a percentage from 0% to 100%"},
                                    {"loss=101%", "not \"101%\""},
                                    {"loss=-1%", "not \"-1%\""},
                                    {"loss=nan%", "not \"nan%\""},
                                    {"loss=0,5%", "decimals with a point"},
                                    {"cut=1,000", "thousands with no comma"},
                                    {"cut=1 000", "not \"1 000\""},
                                    {"cut=18446744073709551616", "a number of messages"},
                                    {"delay=2", "with its unit"},
                                    {"delay=11s", "up to 10s"},
                                    {"loss", "loss takes"},
                                    {"loss 1%", "\"loss 1%\" is not a fault"},
                                    {"jitter=1ms", "\"jitter=1ms\" is not a fault"},
                                    {"off,loss=1%", "\"off\" is not a fault"},
                                    {"loss=1%,LOSS=2%", "loss is given twice"},
                                    {",", "name a fault"}}) {
    const Settings parsed = parse({(std::string{"ANYVERBS_FAULTS="} + list).c_str()});
    EXPECT_TRUE(mentions(parsed, cause)) << list << ": " << parsed.error;
    EXPECT_FALSE(parsed.faults.any()) << list;
  }
}

TEST(Settings, AllMistakesAreReportedAtOnce) {
  const Settings parsed = parse({"ANYVERBS_LINK=tcp", "ANYVERBS_LOG=3", "ANYVERBS_ZERO_COPY=2"});
  for (const char* text : {"auto or udp", "ANYVERBS_LOG=\"3\"", "ANYVERBS_ZERO_COPY=\"2\""}) {
    EXPECT_TRUE(mentions(parsed, text)) << parsed.error;
  }
}

}  // namespace
}  // namespace anyverbs
