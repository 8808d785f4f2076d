// What a kernel is to a back end.
#pragma once

#include <cstddef>
#include <string>

#include "support/math.hpp"

namespace accy {

// One self-contained translation unit, which defines one `extern "C"` entry point called `name`:
//
//   CUDA  __global__ void name(const Args args)
//   CPU   void name(const Args* args, const Host* host)
//
// Args is a struct of 8-byte words. Host is in jit/cpu/abi.hpp.
struct Source {
  std::string name;
  std::string text;
};

inline constexpr std::size_t kMaxArgumentWords = 500;

// The shape of a CUDA launch. A CPU kernel divides its own work and ignores this.
struct Geometry {
  Index blocks = 1;
  int threads = 1;
  Index shared_bytes = 0;  // dynamic
};

// A grid's limit. Kernels with more work than this loop over it.
inline constexpr Index kMaxBlocks = 0x7fffffff;

}  // namespace accy
