// One warp's access to memory: turns each lane's address into host bytes, and has it checked and
// counted on the way.
#pragma once

#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {

enum class Use : u8 { read, write, update };

struct Access {
  // The addresses are `base` plus `offset`, in `space`.
  Access(Warp& by, u32 lanes, Space space, Reg base, s64 offset, u32 size, Use purpose);

  Warp& warp;
  u32 mask;
  u32 bytes;
  Use use;
  u32 shared_lanes = 0;
  u32 global_lanes = 0;
  u64 address[kLanes];  // a shared address for `shared_lanes`, else generic
  u8* host[kLanes];
  Allocation* allocation[kLanes];  // for `global_lanes`

 private:
  void locate_shared(u32 lanes);
  void locate_global(u32 lanes);
  void locate_private(u32 lane, Space space);
};

// Faults unless the range lies in one allocation that the launch may use.
Allocation& global_range(const Warp& warp, u32 lane, u64 address, u64 bytes);
// Faults unless the range lies in the block's shared memory.
u8* shared_range(const Warp& warp, u32 lane, u64 address, u64 bytes);
void require_aligned(const Warp& warp, u32 lane, u64 address, u64 alignment);

}  // namespace gpusim
