// The machine that this process runs on. Nothing here loads a plugin.
#pragma once

#include <filesystem>
#include <optional>

#include "jit/device_info.hpp"

namespace accy::jit_cpu {

// 0 threads means what the affinity mask and the control groups allow.
DeviceInfo this_machine(int threads);

// The tightest CPU quota of this process's control groups and their ancestors, in whole threads,
// as the /proc and /sys under `root` tell it.
std::optional<int> cgroup_thread_limit(const std::filesystem::path& root = "/");

}  // namespace accy::jit_cpu
