// Finding the toolkit's libraries. NVRTC is found without being loaded: a process whose kernels are
// cached never pays for that.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace accy::jit_cuda {

// In order: the toolkit that the environment names, the Python environment of accy's own wheel, the
// loader's paths, the toolkit's usual places, other Python environments, and the toolkit that accy
// was built with.
std::vector<std::filesystem::path> nvrtc_folders();

// The first NVRTC in `folders` whose code a driver of that major version can load, else the first
// of any version. Throws `unavailable`, listing the folders.
std::filesystem::path choose_nvrtc(const std::vector<std::filesystem::path>& folders,
                                   std::optional<int> driver_major);

// This process's choice, with links resolved.
const std::filesystem::path& nvrtc_path();

// The files of a toolkit's library that a driver of that major version can run, its own version
// first. A newer one would load, and then fail to start.
std::vector<std::string> library_files(std::string_view name, int driver_major);

}  // namespace accy::jit_cuda
