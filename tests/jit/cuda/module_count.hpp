#pragma once

#include "jit/cuda/driver.hpp"

namespace accy::test {

// How many modules accy has loaded and not unloaded since count_modules, which is called once.
inline int loaded_modules = 0;

inline void count_modules() {
  static const jit_cuda::Driver kReal = jit_cuda::driver();
  auto& api = const_cast<jit_cuda::Driver&>(jit_cuda::driver());
  api.load_module = [](CUmodule* module, const void* image) {
    const CUresult result = kReal.load_module(module, image);
    loaded_modules += result == CUDA_SUCCESS ? 1 : 0;
    return result;
  };
  api.unload_module = [](CUmodule module) {
    const CUresult result = kReal.unload_module(module);
    loaded_modules -= result == CUDA_SUCCESS ? 1 : 0;
    return result;
  };
}

}  // namespace accy::test
