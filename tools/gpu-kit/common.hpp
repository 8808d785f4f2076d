// What the kit's tests and measurements share.
#pragma once

#include <cstdio>
#include <string>

#include "jit/cuda/driver.hpp"
#include "jit/device_info.hpp"
#include "jit/shared_library.hpp"

namespace accy::gpu_kit {

// gpusim's times follow from a formula, and say nothing of any GPU.
inline bool is_simulated(const DeviceInfo& device) { return device.name.starts_with("gpusim"); }

// At once, so that a time limit loses only the line in progress.
inline void print_line(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
}

// One that accy itself has no use for.
template <class Function>
Function driver_function(const char* symbol) {
  return SharedLibrary(jit_cuda::driver_library().path).require<Function>(symbol);
}

}  // namespace accy::gpu_kit
