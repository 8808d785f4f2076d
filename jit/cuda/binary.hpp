// A compiled CUDA kernel, as the cache and bundles hold it.
#pragma once

#include <string>
#include <string_view>

#include "support/text.hpp"

namespace accy::jit_cuda {

// Views of its parts.
struct Binary {
  std::string_view compiler;  // "NVRTC 13.0"
  std::string_view target;
  std::string_view ptx;
  std::string_view cubin;  // empty if the target is newer than the compiler

  // The three texts, each ended by a zero byte, and then the cubin.
  std::string pack() const {
    std::string bytes;
    for (const std::string_view text : {compiler, target, ptx}) bytes.append(text) += '\0';
    return bytes.append(cubin);
  }

  // Refuses bytes that `pack` did not make.
  static Binary unpack(std::string_view bytes) {
    const auto next_text = [&bytes] {
      const std::size_t end = bytes.find('\0');
      if (end == std::string_view::npos) refuse("these bytes are not a compiled CUDA kernel");
      const std::string_view text = bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      return text;
    };
    return {.compiler = next_text(), .target = next_text(), .ptx = next_text(), .cubin = bytes};
  }
};

}  // namespace accy::jit_cuda
