// What a kernel is to a back end.
#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "support/math.hpp"

namespace accy {

// One translation unit, which defines one `extern "C"` entry point called `name`:
//
//   CUDA  __global__ void name(const Args args)
//   CPU   void name(const Args* args, const Host* host)
//
// Args is a struct of 8-byte words. Host is in jit/cpu/abi.hpp.
struct Source {
  std::string name;
  std::string text;
  // Whether it uses instructions that only its very architecture has, as sm_90a does.
  bool architecture_specific = false;
  // If its warps trade registers (setmaxnreg), how many each thread must start with; else 0. With
  // fewer, a warp would wait for ever for registers that no other has.
  int registers = 0;
  // If set, `text` is short, and this pastes in the files that it includes. That is slow, and
  // needed only for a kernel that is not loaded yet.
  std::string (*paste_includes)(const Source& source) = nullptr;

  // What a compiler is given.
  std::string full_text() const { return paste_includes != nullptr ? paste_includes(*this) : text; }
  bool operator==(const Source&) const = default;
};

// How CUDA's tensor memory accelerator moves boxes of a tensor. Axes are listed fastest first, and
// the first has unit stride. What a box covers outside the tensor reads as zero.
struct TensorMap {
  static constexpr int kMaxRank = 5;
  // In a kernel's Args, where it starts at a multiple of its size.
  static constexpr std::size_t kWords = 16;

  int element_bytes = 1;
  int rank = 1;
  std::array<Index, kMaxRank> extents{};
  std::array<Index, kMaxRank> byte_strides{};
  std::array<int, kMaxRank> box{};
  int swizzle_bytes = 0;  // 0, 32, 64 or 128
};

// The words of a CUDA kernel's Host, through which it refuses its data.
inline constexpr std::size_t kCudaHostWords = 3;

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
