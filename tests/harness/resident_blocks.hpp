#pragma once

#include <dlfcn.h>

#include <string>

#include "tests/gpusim/gpusim.hpp"

namespace accy::test {

// While it lives, gpusim runs that many blocks at once. A real GPU decides for itself.
class ResidentBlocks {
 public:
  explicit ResidentBlocks(int blocks) { set(blocks); }
  ResidentBlocks(const ResidentBlocks&) = delete;
  ResidentBlocks& operator=(const ResidentBlocks&) = delete;
  ~ResidentBlocks() { set(0); }

  static bool can_be_set() { return setter() != nullptr; }

 private:
  static decltype(&gpusimSet) setter() {
    return reinterpret_cast<decltype(&gpusimSet)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "gpusimSet"));
  }
  static void set(int blocks) {
    if (const auto function = setter()) {
      function("GPUSIM_RESIDENT_BLOCKS", std::to_string(blocks).c_str());
    }
  }
};

}  // namespace accy::test
