// The CPU back end, as jit/backend.cpp sees it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/backend.hpp"

namespace accy::jit_cpu {

Compiler& compiler();
// 0 threads means what the process may use. Neither loads a plugin.
DeviceInfo this_machine(int threads);
std::shared_ptr<Backend> open(int threads, bool vendor = false);
std::optional<DeviceInfo> describe(std::string_view architecture);
std::vector<std::string> architectures();
std::vector<Dependency> dependencies();

}  // namespace accy::jit_cpu
