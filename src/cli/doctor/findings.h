// Prints what the doctor finds, as it goes, and keeps the worst.
#pragma once

#include <fmt/format.h>

#include <string_view>

#include "../commands.h"

namespace anyverbs::cli::doctor {

class Findings {
 public:
  static void fine(std::string_view subject, std::string_view fact) { print("ok", subject, fact); }
  void slows(std::string_view subject, std::string_view fact, std::string_view advice) {
    slow_ = true;
    print("SLOW", subject, fact);
    print("", "", advice);
  }
  void stops(std::string_view subject, std::string_view fact, std::string_view advice) {
    stopped_ = true;
    print("FAIL", subject, fact);
    print("", "", advice);
  }

  int exit_status() const { return stopped_ ? 1 : slow_ ? 3 : 0; }

 private:
  static void print(std::string_view verdict, std::string_view subject, std::string_view text) {
    say(fmt::format("{:6}{:13}{}", verdict, subject, text));
  }

  bool slow_ = false;
  bool stopped_ = false;
};

}  // namespace anyverbs::cli::doctor
