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
