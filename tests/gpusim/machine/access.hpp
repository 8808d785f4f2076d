// One warp's access to memory: turns each lane's address into host bytes, and has it checked and
// counted on the way.
#pragma once

#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {

enum class Use : u8 { read, write, update, exchange };

struct Access {
  // The addresses are `base` plus `offset`, in `space`.
  // They must be multiples of `alignment`, or else of `size`.
  Access(Warp& by, u32 lanes, Space space, Reg base, s64 offset, u32 size, Use purpose,
         u32 alignment = 0);

  // Call before reading. Returns the lanes whose shared bytes are not all defined.
  u32 note_read(const Order& order);
  // Call after writing, with the lanes that changed memory and those whose value is undefined.
  void note_write(const Order& order, u32 changed, u32 undefined);
  void count();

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
  struct Group {
    u32 address;
    u32 lanes;
  };
  // The distinct values of `address & address_mask` among the shared lanes.
  std::span<const Group> group_shared_lanes(u32 address_mask);
  void locate_shared(u32 lanes);
  void locate_global(u32 lanes);
  void locate_private(u32 lane, Space space);

  Group groups_[kLanes];
  u32 group_count_ = 0;
  u32 grouped_by_ = 0;
};

// Faults unless the range lies in one allocation that the launch may use.
Allocation& global_range(const Warp& warp, u32 lane, u64 address, u64 bytes);
// Faults unless the range lies in the block's shared memory.
u8* shared_range(const Warp& warp, u32 lane, u64 address, u64 bytes);
void require_aligned(const Warp& warp, u32 lane, u64 address, u64 alignment);

}  // namespace gpusim
