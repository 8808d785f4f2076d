// What the driver says of a GPU.
#pragma once

#include "jit/cuda/context.hpp"
#include "jit/device_info.hpp"

namespace accy::jit_cuda {

// Needs no context, so listing devices creates none.
DeviceInfo query_properties(const Gpu& gpu);

}  // namespace accy::jit_cuda
