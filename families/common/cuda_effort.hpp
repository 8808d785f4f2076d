// CUDA's one cost model. A candidate counts the work of each of its launches, and the
// architecture's rates (jit/cuda_rates.hpp) turn that into four terms:
//
//   launch   a fixed time
//   memory   the launch's bytes, over what its busy multiprocessors can draw
//   math     a block's work on its busiest pipes, times the blocks of the busiest multiprocessor
//   latency  a block's waits, one after another, times the waves of resident blocks
//
// A partial last wave lasts as long as a whole one. Memory, math and latency overlap.
#pragma once

#include "families/common/cost.hpp"

namespace accy {

inline constexpr int kWarpThreads = 32;
inline constexpr Index kCudaSectorBytes = 32;

// What multiplies. The tensor cores' counts are in 16-bit factors, but for f64's.
enum class Pipe { f32, f64, integer, mma, mma_f64, wgmma };

// The work of one launch.
struct CudaEffort {
  // Of the kernels that stream through memory.
  static constexpr int kThreads = 256;

  Index blocks = 1;
  int threads = kThreads;
  int registers = 32;
  Index shared_bytes = 0;
  double bytes = 0;  // that the whole launch moves to and from memory

  // Of one thread.
  double instructions = 0;  // other than multiplies
  double round_trips = 1;   // to memory, one after another
  double exchanges = 0;     // shuffles and barriers, one after another
  bool prefetches = false;  // so that its trips overlap its work

  // Of one block.
  double multiplies = 0;
  Pipe pipe = Pipe::f32;
  int tensor_warps = 4;  // that share the tensor cores' work
  double shared_traffic = 0;
  double cache_traffic = 0;  // bytes from L2, where blocks read the same ones

  double ns(const DeviceInfo& device) const;

  // The kernel loops over the blocks that a grid cannot hold.
  Geometry geometry() const { return {std::min(blocks, kMaxBlocks), threads}; }
};

// For a launch that fills the device and only moves memory.
double streaming_ns(const DeviceInfo& device, double bytes);

// For a Fill step.
double fill_ns(const DeviceInfo& device, double bytes = 0);

// How many such blocks one multiprocessor holds at once; 0 if not even one.
Index resident_blocks(const DeviceInfo& device, int threads, Index shared_bytes,
                      int registers_per_thread);

}  // namespace accy
