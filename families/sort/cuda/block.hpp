// What CUDA's candidates share: the occupancy, time and launch of a kernel's blocks.
#pragma once

#include "families/common/cuda_effort.hpp"
#include "families/sort/problem.hpp"

namespace accy::sort {

// The digits of the radix sorts are bytes.
inline constexpr Index kByteBuckets = 256;
// Room for alignment and a few lone words in a kernel's shared memory.
inline constexpr Index kSharedSlack = 192;

inline int registers_for(Index bytes) { return static_cast<int>(ceil_div(bytes, 4)); }

// The shared memory for TileRanks of kernels/cuda/rank.cuh.
inline Index rank_bytes(int threads) {
  return threads / kWarpThreads * kByteBuckets * 4 + kSharedSlack;
}

// One block of a launch.
struct Block {
  static constexpr int kRegistersPerUnit = 65536;

  int threads;
  Index shared_bytes;
  int registers;  // for each thread, estimated

  Index resident(const DeviceInfo& device) const {
    return std::max<Index>(resident_blocks(device, threads, shared_bytes, registers), 1);
  }

  std::string unfit(const DeviceInfo& device, Index blocks) const {
    if (shared_bytes > device.cuda.shared_bytes_per_block) {
      return formatted("needs {} bytes of shared memory, and a block has {}", shared_bytes,
                       device.cuda.shared_bytes_per_block);
    }
    return blocks > kMaxBlocks ? formatted("needs more than {} blocks", kMaxBlocks) : "";
  }

  // The time of that effort, in blocks like this.
  double time_ns(const DeviceInfo& device, CudaEffort effort) const {
    effort.threads = threads;
    effort.registers = registers;
    effort.shared_bytes = shared_bytes;
    return effort.ns(device);
  }

  // The blocks that a launch promises a multiprocessor, which limits the compiler's registers.
  int blocks_per_unit() const {
    // sm_75 holds no more threads than this, and a larger promise is an error there.
    constexpr int kThreadsPerUnit = 1024;
    return std::clamp(kRegistersPerUnit / (threads * registers), 1, kThreadsPerUnit / threads);
  }

  // For a kernel that uses every register that it is allowed.
  Block with_all_registers() const {
    return {threads, shared_bytes, kRegistersPerUnit / (threads * blocks_per_unit())};
  }

  Launch launch(KernelBuilder& kernel, int items, Index blocks) const {
    kernel.constant("kThreads", threads)
        .constant("kItems", items)
        .constant("kSharedBytes", shared_bytes)
        .constant("kBlocksPerUnit", blocks_per_unit());
    return kernel.launch({blocks, threads, shared_bytes});
  }
};

}  // namespace accy::sort
