// The names by which programs open adapters.
#pragma once

#include <memory>
#include <string_view>

#include "common/device.h"
#include "object.h"

namespace anyverbs::dapl {

struct Opened {
  std::shared_ptr<frontend::Device> device;
  frontend::Address address;
};

DAT_RETURN open_by_name(std::string_view name, Opened& opened);

}  // namespace anyverbs::dapl
