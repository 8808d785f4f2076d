// Named CPU architectures, and the targets that refine them.
//
// A target is an architecture, then any features beyond it and a processor to schedule for:
// "x86-64-v3,+vaes,tune=znver3".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jit/device_info.hpp"

namespace accy::jit_cpu {

// Clang's options for a target. Refuses text that is none.
std::vector<std::string> target_options(std::string_view target);

// A typical processor of a known architecture, called `model`, with that many threads.
DeviceInfo typical_processor(std::string_view architecture, std::string_view model, int threads);

// The same processor with another count of threads, and its name alone.
DeviceInfo with_threads(DeviceInfo info, int threads);
std::string name_with_threads(std::string_view name, int threads);

}  // namespace accy::jit_cpu
