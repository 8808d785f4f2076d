#include <algorithm>
#include <string_view>

#include "tests/gpusim/machine/access.hpp"

namespace gpusim {
namespace {

// Stamps the ranges as read now, and sums them up.
u64 observe(Warp& warp, u32 lanes, const PendingRead& read) {
  Stamp stamp = Ordering::stamp(warp, lanes, false);
  stamp.pc = read.pc;
  u64 checksum = 0;
  for (const SharedChecker::Range& range : read.ranges) {
    warp.block->shared_checker.read_by_proxy(warp, stamp, range);
    const auto* bytes = reinterpret_cast<const char*>(&warp.block->shared[range.address]);
    checksum = checksum * 31 + std::hash<std::string_view>()({bytes, range.bytes});
  }
  return checksum;
}

}  // namespace

void finish_copy(Block& block, const PendingCopy& copy, Stamp stamp) {
  u8* to = &block.shared[copy.range.address];
  std::fill(std::copy_n(copy.source, copy.source_bytes, to), to + copy.range.bytes, 0);
  stamp.pc = copy.pc;
  block.shared_checker.end_copy(stamp, copy.range);
}

MemoryBarrier& barrier_at(Warp& warp, u32 lane, u32 address) {
  const auto found = warp.block->memory_barriers.find(address);
  if (found == warp.block->memory_barriers.end()) {
    warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
              format("no mbarrier was initialised at shared offset %d", address - kSharedStart));
  }
  return found->second;
}

Stamp completion(Grid& grid, MemoryBarrier& barrier, u32 address, u32 pc) {
  const Stamp stamp{grid.tick(), 1, pc, kWarpAgents + address / 8 % kCopyAgents};
  barrier.arriving[stamp.agent] = grid.tick();
  return stamp;
}

void begin_read(Warp& warp, u32 lanes, PendingRead& read) {
  read.pc = warp.pc;
  u64 bytes = 0;
  for (const SharedChecker::Range& range : read.ranges) bytes += range.bytes;
  warp.grid->counters.shared_wavefronts += round_up(bytes, 128) / 128;
  if (warp.grid->launch.checks) read.checksum = observe(warp, lanes, read);
}

void end_read(Warp& warp, u32 lanes, const PendingRead& read) {
  if (warp.grid->launch.checks && observe(warp, lanes, read) != read.checksum) {
    warp.fail(*Lanes(lanes), CUDA_ERROR_LAUNCH_FAILED,
              format("use before wait: the source of the instruction at PTX line %u was "
                     "overwritten before this wait",
                     warp.code[read.pc - 1].line));
  }
  if (read.finish) read.finish();
}

}  // namespace gpusim
