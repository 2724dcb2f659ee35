// Two open adapters in one process, and short ways to say what DAPL says at length.
#pragma once

#include <dat2/dat_ib_extensions.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dapl_test {

inline constexpr DAT_TIMEOUT kPatience = 60'000'000;
inline constexpr DAT_COUNT kLength = 128;  // Of each dispatcher.

// "DAT_SUCCESS", or the name of the failure's type.
std::string name_of(DAT_RETURN status);
#define EXPECT_DAT(call, type) EXPECT_EQ(::dapl_test::name_of(call), #type)
#define EXPECT_DONE(call) EXPECT_EQ(::dapl_test::name_of(call), "DAT_SUCCESS")

bool is_netdirect();
constexpr DAT_CONTEXT cookie(std::uint64_t number) { return {.as_64 = number}; }

// These throw if no event comes, or another.
DAT_EVENT next(DAT_EVD_HANDLE evd);
DAT_EVENT next(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected);
DAT_DTO_COMPLETION_EVENT_DATA next_transfer(DAT_EVD_HANDLE evd);
bool is_empty(DAT_EVD_HANDLE evd);
// Returns once another thread is in dat_evd_wait.
void await_waiter(DAT_EVD_HANDLE evd);
DAT_RETURN post_software_event(DAT_EVD_HANDLE evd, void* pointer = nullptr);

// Private data comes with zeros after it.
std::string text_of(const void* data, DAT_COUNT size);
std::string text_of(const DAT_EVENT& connection_event);
DAT_CR_PARAM describe(DAT_CR_HANDLE request);
DAT_EP_PARAM describe_endpoint(DAT_EP_HANDLE ep);

// An adapter with one of everything.
struct Side {
  Side();
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }

  DAT_EVD_HANDLE new_dispatcher(int flags, DAT_COUNT length = kLength, DAT_CNO_HANDLE cno = {});
  DAT_EP_HANDLE new_endpoint(const DAT_EP_ATTR* attributes = nullptr);
  DAT_LMR_PARAM new_region(DAT_MEM_PRIV_FLAGS privileges);
  DAT_EP_STATE state() const { return describe_endpoint(ep).ep_state; }

  DAT_VADDR address_of(std::size_t offset) const;
  DAT_LMR_TRIPLET local(std::size_t offset, DAT_SEG_LENGTH bytes) const;
  DAT_RMR_TRIPLET remote(std::size_t offset, DAT_SEG_LENGTH bytes) const;
  DAT_LMR_TRIPLET put(std::size_t offset, std::string_view text);
  std::string get(std::size_t offset, std::size_t bytes) const;

  // A receive has 64 bytes at `offset`, which is its cookie too.
  DAT_RETURN receive(std::size_t offset);
  DAT_RETURN send(std::string_view text, int flags = 0);
  DAT_RETURN write(std::string_view text, const DAT_RMR_TRIPLET& to);
  std::string next_message();

  std::vector<char> memory = std::vector<char>(1 << 16);
  std::size_t used = memory.size() / 2;  // What is sent lies in the upper half.
  DAT_IA_HANDLE ia = {};
  DAT_IA_ATTR limits{};
  DAT_PROVIDER_ATTR provider{};
  DAT_EVD_HANDLE errors = {}, receives = {}, requests = {}, connections = {}, arrivals = {};
  DAT_PZ_HANDLE zone = {};
  DAT_LMR_HANDLE lmr = {};
  DAT_LMR_CONTEXT lkey = 0;
  DAT_RMR_CONTEXT rkey = 0;
  DAT_EP_HANDLE ep = {};
};

class Pair : public testing::Test {
 protected:
  void listen(DAT_PSP_FLAGS flags = DAT_PSP_CONSUMER_FLAG);
  DAT_RETURN call(std::string_view data = {}, DAT_TIMEOUT timeout = kPatience);
  DAT_CR_HANDLE next_request();
  void accept(DAT_CR_HANDLE request);
  void connect();
  void expect_a_message_to_pass();
  // A qualifier that nothing listens on.
  DAT_CONN_QUAL free_qualifier();

  Side client;
  Side server;
  DAT_PSP_HANDLE point = {};
  DAT_CONN_QUAL qualifier = 0;
};

}  // namespace dapl_test
