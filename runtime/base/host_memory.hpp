#pragma once

#include <filesystem>

#include "support/math.hpp"

namespace accy {

// The bytes that this process could still use before it, or one of its control groups, runs out, as
// the /proc and /sys under `root` tell it. Linux promises more than that, and then kills.
Index free_host_bytes(const std::filesystem::path& root = "/");

}  // namespace accy
