// A compiled CUDA kernel, as the cache and bundles hold it.
#pragma once

#include <string>
#include <string_view>

namespace accy::jit_cuda {

// Views of its parts.
struct Binary {
  std::string_view compiler;  // "NVRTC 13.0"
  std::string_view target;
  std::string_view ptx;
  std::string_view cubin;  // empty if the target is newer than the compiler

  // The three texts, each ended by a zero byte, and then the cubin.
  std::string pack() const;
  // Refuses bytes that `pack` did not make.
  static Binary unpack(std::string_view bytes);
};

}  // namespace accy::jit_cuda
