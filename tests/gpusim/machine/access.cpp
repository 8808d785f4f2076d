#include "tests/gpusim/machine/access.hpp"

namespace gpusim {

Allocation& global_range(const Warp& warp, u32 lane, u64 address, u64 bytes) {
  Allocation* allocation = nullptr;
  try {
    allocation = &warp.grid->memory.holding(address, bytes);
  } catch (const Fault& fault) {
    warp.fail(lane, fault.code, fault.message);
  }
  if (allocation->kind == Allocation::Kind::device &&
      allocation->device != warp.grid->launch.device) {
    warp.fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              format("0x%lx is memory of another device, %d", address, allocation->device));
  }
  return *allocation;
}

u8* shared_range(const Warp& warp, u32 lane, u64 address, u64 bytes) {
  std::vector<u8>& shared = warp.block->shared;
  if (address < kSharedStart || address + bytes > shared.size()) {
    warp.fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              format("out of bounds: %lu bytes at offset %d of %zu bytes of shared memory", bytes,
                     static_cast<s32>(address - kSharedStart), shared.size() - kSharedStart));
  }
  return &shared[address];
}

void require_aligned(const Warp& warp, u32 lane, u64 address, u64 alignment) {
  if ((address & (alignment - 1)) == 0) return;
  warp.fail(lane, CUDA_ERROR_MISALIGNED_ADDRESS,
            format("misaligned: 0x%lx is not a multiple of %lu", address, alignment));
}

Access::Access(Warp& by, u32 lanes, Space space, Reg base, s64 offset, u32 size, Use purpose,
               u32 alignment)
    : warp(by), mask(lanes), bytes(size), use(purpose) {
  const u64 width = space == Space::shared ? kAllLanes : ~u64{0};
  if (base.wide) {
    const u64* from = warp.lanes<u64>(base);
    for (u32 lane = 0; lane < kLanes; ++lane) address[lane] = (from[lane] + offset) & width;
  } else {
    const u32* from = warp.lanes<u32>(base);
    for (u32 lane = 0; lane < kLanes; ++lane) address[lane] = static_cast<u32>(from[lane] + offset);
  }
  if (alignment == 0) alignment = size;
  u32 misaligned = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    misaligned |= (static_cast<u32>(address[lane]) & (alignment - 1)) != 0 ? kLaneBits[lane] : 0;
  }
  for (const u32 lane : Lanes(misaligned & mask))
    require_aligned(warp, lane, address[lane], alignment);

  if (space == Space::shared) {
    shared_lanes = mask;
  } else if (space == Space::global || space == Space::constant) {
    global_lanes = mask;
  } else {
    for (const u32 lane : Lanes(mask)) {
      const u64 window = address[lane] & ~(kWindowBytes - 1);
      if (space != Space::generic || window == kLocalWindow || window == kParamWindow) {
        locate_private(lane, space);
      } else if (window == kSharedWindow) {
        address[lane] -= kSharedWindow;
        shared_lanes |= 1U << lane;
      } else {
        global_lanes |= 1U << lane;
      }
    }
  }
  if (shared_lanes != 0) locate_shared(shared_lanes);
  if (global_lanes != 0) locate_global(global_lanes);
}

std::span<const Access::Group> Access::group_shared_lanes(u32 address_mask) {
  if (std::exchange(grouped_by_, address_mask) == address_mask) return {groups_, group_count_};
  u8* const hints = warp.block->group_hints.data();
  u32 count = 0;
  for (const u32 lane : Lanes(shared_lanes)) {
    const u32 at = address[lane] & address_mask;
    if (const u32 hint = hints[at]; hint < count && groups_[hint].address == at) {
      groups_[hint].lanes |= 1U << lane;
    } else {
      hints[at] = count;
      groups_[count++] = {at, 1U << lane};
    }
  }
  return {groups_, group_count_ = count};
}

u32 Access::note_read(const Order& order) {
  if (use == Use::read) count();
  if (!warp.grid->launch.checks) return 0;
  if (global_lanes != 0) warp.grid->global_checker.read(*this, order);
  if (shared_lanes == 0) return 0;
  Stamp stamp = Ordering::stamp(warp, 0, order.strong);
  u32 undefined = 0;
  for (const Group& group : group_shared_lanes(~(bytes - 1))) {
    stamp.lanes = group.lanes;
    if (!warp.block->shared_checker.read(warp, stamp, {group.address, bytes}))
      undefined |= group.lanes;
  }
  return undefined;
}

void Access::note_write(const Order& order, u32 changed, u32 undefined) {
  count();
  if ((changed & (order.strong ? mask : global_lanes)) != 0) ++warp.grid->progress;
  for (const u32 lane : Lanes(global_lanes)) allocation[lane]->mark_written(address[lane], bytes);
  if (!warp.grid->launch.checks) return;
  if (global_lanes != 0) {
    // Strong stores carry partial results between blocks, and may go unread.
    if (!order.strong) warp.register_checker.require_defined(warp, undefined & global_lanes);
    warp.grid->global_checker.write(*this, order.strong, changed);
  }
  Stamp stamp = Ordering::stamp(warp, 0, order.strong);
  for (const u32 lane : Lanes(shared_lanes)) {
    stamp.lanes = 1U << lane;
    stamp.undefined = undefined >> lane & 1;
    warp.block->shared_checker.write(warp, stamp, {static_cast<u32>(address[lane]), bytes},
                                     (changed >> lane & 1) != 0);
  }
}

void Access::locate_shared(u32 lanes) {
  u8* const shared = warp.block->shared.data();
  const u32 last = warp.block->shared.size() - bytes;
  u32 outside = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const u32 at = address[lane];
    outside |= at < kSharedStart || at > last ? kLaneBits[lane] : 0;
  }
  if (lanes == mask) {
    for (u32 lane = 0; lane < kLanes; ++lane) host[lane] = shared + address[lane];
  } else {
    for (const u32 lane : Lanes(lanes)) host[lane] = shared + address[lane];
  }
  for (const u32 lane : Lanes(outside & lanes)) shared_range(warp, lane, address[lane], bytes);
}

void Access::locate_global(u32 lanes) {
  Allocation* current = nullptr;
  for (const u32 lane : Lanes(lanes)) {
    if (current == nullptr || !current->holds(address[lane], bytes)) {
      current = &global_range(warp, lane, address[lane], bytes);
    }
    allocation[lane] = current;
    host[lane] = current->data + (address[lane] - current->base);
  }
}

// A device function's parameters are in local memory, so either space reaches both windows.
void Access::locate_private(u32 lane, Space space) {
  const u64 local_bytes = warp.grid->kernel.local_bytes;
  const std::vector<u8>& parameters = warp.grid->launch.parameters;
  const u64 in_local = address[lane] - kLocalWindow;
  const u64 in_parameters = address[lane] - kParamWindow;
  if (in_local < local_bytes && in_local + bytes <= local_bytes) {
    host[lane] = &warp.block->local[(warp.index * kLanes + lane) * local_bytes + in_local];
  } else if (in_parameters < parameters.size() && in_parameters + bytes <= parameters.size() &&
             use == Use::read && space != Space::local) {
    host[lane] = const_cast<u8*>(&parameters[in_parameters]);
  } else {
    warp.fail(
        lane, CUDA_ERROR_ILLEGAL_ADDRESS,
        format("out of bounds: %u bytes at 0x%lx, in neither the %lu bytes of local memory "
               "at 0x%lx nor the %zu read-only bytes of parameters at 0x%lx",
               bytes, address[lane], local_bytes, kLocalWindow, parameters.size(), kParamWindow));
  }
}

}  // namespace gpusim
