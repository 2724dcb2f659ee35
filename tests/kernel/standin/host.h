// What a test can set on the stand-in's host.
#pragma once

#include <ntddk.h>

#include <map>
#include <string>
#include <vector>

namespace standin {

struct Value {
  Value(ULONG number);
  Value(ULONG kind, std::vector<UCHAR> content) : type{kind}, bytes{std::move(content)} {}

  ULONG type = REG_DWORD;
  std::vector<UCHAR> bytes;
};
using Parameters = std::map<std::wstring, Value>;

// The Parameters key of every driver. With no values, there is no such key.
void set_parameters(Parameters parameters);

// While it lives, this thread opens files as an ordinary user. Otherwise it is an administrator.
class AsOrdinaryUser {
 public:
  AsOrdinaryUser();
  ~AsOrdinaryUser();
  AsOrdinaryUser(const AsOrdinaryUser&) = delete;
  AsOrdinaryUser& operator=(const AsOrdinaryUser&) = delete;
};

// Whether the device's access list lets this thread have any right. With no list, it does.
bool may_open(const DEVICE_OBJECT& device);

}  // namespace standin
