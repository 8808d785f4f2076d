// The CUDA back end: NVRTC and the Driver API, both opened at first use.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/backend.hpp"

namespace accy::jit_cuda {

Compiler& compiler();

// Throws `unavailable` without a driver or a GPU, and `invalid_argument` for an index past the
// last.
std::shared_ptr<Backend> open(int index, bool vendor = false);

void report_refusal_to_thread();

// A typical device of one of architectures(), such as "sm_90".
std::optional<DeviceInfo> describe(std::string_view architecture);
std::vector<std::string> architectures();

std::vector<Dependency> dependencies();

// 0 without a driver. Never throws.
int device_count();

}  // namespace accy::jit_cuda
