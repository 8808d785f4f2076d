// Getting all of a workload's kernels before its first call.
#pragma once

#include <filesystem>

#include "runtime/context.hpp"

namespace accy {

// Plans every line of a workload or a bundle, compiles what they lack all at once, and loads them.
void warm_up(Context& context, const std::filesystem::path& workload_file);

}  // namespace accy
