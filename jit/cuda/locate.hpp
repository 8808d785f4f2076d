// Finding NVRTC and cuBLAS without loading them: a process whose kernels are cached never pays for
// that.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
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

// NVRTC's folders, except that for CUDA 12 each library has a wheel of its own.
std::vector<std::filesystem::path> cublas_folders();

// The files of cuBLAS that a driver of that major version can run, its own version first. A newer
// one would load, and then fail to start.
std::vector<std::string> cublas_names(int driver_major);

}  // namespace accy::jit_cuda
