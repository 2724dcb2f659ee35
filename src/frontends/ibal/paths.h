// Path records. There is no subnet administrator to ask, and an address is all that a path needs.
#pragma once

#include "adapter.h"

namespace anyverbs::ibal {

ib_path_rec_t path_between(const Address& source, const Address& destination, ibv_mtu mtu);
// These go by the GID, or by the LID if that is zero.
std::shared_ptr<Device> device_at_start_of(const ib_path_rec_t& path);
Address end_of(const ib_path_rec_t& path, const Device& device);

}  // namespace anyverbs::ibal
