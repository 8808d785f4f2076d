// The machine that this process runs on. Nothing here loads a plugin.
#pragma once

#include "jit/device_info.hpp"

namespace accy::jit_cpu {

// 0 threads means what the process was given.
DeviceInfo this_machine(int threads);

}  // namespace accy::jit_cpu
