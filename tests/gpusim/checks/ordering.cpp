#include <algorithm>

#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {

Stamp Ordering::stamp(const Warp& warp, u32 lanes, bool strong) {
  return {warp.grid->tick(), lanes, warp.pc, warp.index, strong};
}

u32 Ordering::last_release(const Warp& warp) const { return warps_[warp.index].last_release; }

bool Ordering::ordered(const Stamp& earlier, const Warp& warp, u32 lanes) const {
  const WarpView& view = warps_[warp.index];
  if (earlier.time < synced_ || earlier.time < view.seen[earlier.agent]) return true;
  if (earlier.agent != warp.index) return false;
  for (const u32 lane : Lanes(lanes)) {
    for (const u32 other : Lanes(earlier.lanes & ~(1U << lane))) {
      if (earlier.time >= view.lanes_synced[lane][other]) return false;
    }
  }
  return true;
}

// Needs a release that covers the access, and an acquire after that. Whether the acquire read what
// the release wrote is not tracked, which is what lets chains through other blocks cost nothing.
bool Ordering::ordered_across(const Stamp& earlier, u64 block, const Warp& warp) const {
  const auto found = warp.grid->releases.find(block);
  if (found == warp.grid->releases.end()) return false;
  const u32 acquired = warps_[warp.index].seen[kDeviceEntry];
  auto next = std::ranges::lower_bound(found->second, earlier.time, {}, &Release::time);
  for (; next != found->second.end() && next->time < acquired; ++next) {
    if (earlier.time < next->covers[earlier.agent]) return true;
  }
  return false;
}

void Ordering::release(const Warp& warp, Clock& into) {
  WarpView& view = warps_[warp.index];
  into.join(view.seen);
  into[warp.index] = view.last_release = warp.grid->tick();
}

void Ordering::acquire(const Warp& warp, const Clock& from) { warps_[warp.index].seen.join(from); }

void Ordering::sync_lanes(const Warp& warp, u32 lanes) {
  WarpView& view = warps_[warp.index];
  const u32 now = view.last_release = warp.grid->tick();
  if ((warp.live & ~lanes) == 0) {
    view.seen[warp.index] = now;
    return;
  }
  std::array<u32, kLanes> joined{};
  for (const u32 lane : Lanes(lanes)) {
    for (u32 i = 0; i < kLanes; ++i) joined[i] = std::max(joined[i], view.lanes_synced[lane][i]);
  }
  for (const u32 lane : Lanes(lanes)) joined[lane] = now;
  for (const u32 lane : Lanes(lanes)) view.lanes_synced[lane] = joined;
}

void Ordering::fence(const Warp& warp, const Order& order) {
  if (order.acquire) {
    acquire(warp, fenced_);
    if (order.device_wide) warps_[warp.index].seen[kDeviceEntry] = warp.grid->tick();
  }
  if (!order.release) return;
  Clock released{};
  release(warp, released);
  fenced_.join(released);
  if (!order.device_wide) return;
  Release& entry = warp.grid->releases[warp.block->number].emplace_back();
  entry.time = released[warp.index];
  for (u32 i = 0; i < kWarpAgents; ++i) entry.covers[i] = std::max(released[i], synced_);
}

std::string describe(const Stamp& stamp, const Kernel& kernel, const char* what) {
  std::string text = format("the %s at PTX line %u", what, kernel.code[stamp.pc - 1].line);
  if (stamp.agent >= kWarpAgents) return text;
  return text + format(" by thread %u", stamp.agent * kLanes + *Lanes(stamp.lanes));
}

}  // namespace gpusim
