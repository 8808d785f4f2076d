#pragma once

#include "families/common/cost.hpp"

namespace accy {

inline constexpr int kWarpThreads = 32;
inline constexpr Index kCudaSectorBytes = 32;

// The work of one launch of a CUDA kernel that streams through memory.
struct CudaEffort {
  static constexpr int kThreads = 256;

  Index blocks = 1;
  double bytes = 0;
  double instructions = 0;  // of one thread
  double round_trips = 1;   // to memory, that one thread makes one after another

  // A wave of blocks lasts its trips to memory and back, however little each block moves.
  double ns(const DeviceInfo& device) const {
    const Index slots = device.units * resident_blocks(device, kThreads, 0, 32);
    const double waiting_cycles = (400 + 600 * round_trips) * waves(blocks, slots);
    const double issue_cycles = waves(blocks, device.units) * kThreads * instructions / 128;
    return roofline_ns(device.launch_ns, traffic_ns(device, bytes, blocks),
                       cycles_ns(device, waiting_cycles + issue_cycles));
  }

  // The kernel loops over the blocks that a grid cannot hold.
  Geometry geometry() const { return {std::min(blocks, kMaxBlocks), kThreads}; }
};

}  // namespace accy
