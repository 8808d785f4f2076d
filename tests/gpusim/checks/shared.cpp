#include <algorithm>

#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {

SharedChecker::SharedChecker(size_t bytes, u32 granule, const Ordering& ordering)
    : ordering_(ordering),
      shift_(std::countr_zero(granule)),
      cells_(zeroed_array<Cell>((bytes >> shift_) + 1)) {}

void SharedChecker::require_ordered(const Warp& warp, const Stamp& stamp, const Stamp& earlier,
                                    const char* what, u32 address) const {
  const bool in_flight = earlier.time == kInFlight;
  if (!in_flight &&
      ((stamp.strong & earlier.strong) != 0 || ordering_.ordered(earlier, warp, stamp.lanes))) {
    return;
  }
  const u32 others = stamp.lanes & ~earlier.lanes;
  const std::string other = describe(earlier, warp.grid->kernel, in_flight ? "copy" : what);
  warp.fail(*Lanes(others != 0 ? others : stamp.lanes), CUDA_ERROR_LAUNCH_FAILED,
            format(in_flight ? "use before wait: shared offset %u is still being filled by %s"
                             : "shared-memory race: at offset %u, with %s",
                   address - kSharedStart, other.c_str()));
}

bool SharedChecker::read(const Warp& warp, const Stamp& stamp, Range range) {
  const u32 synced = ordering_.synced();
  const u32 same_epoch = std::max(synced, ordering_.last_release(warp));
  bool defined = true;
  for (Cell& cell : cells(range)) {
    if (cell.write.time >= synced) require_ordered(warp, stamp, cell.write, "write", range.address);
    defined &= is_defined(cell);
    Stamp& latest = cell.reads[0];
    u32 lanes = stamp.lanes;
    if (latest.agent != stamp.agent) {
      cell.reads[1] = latest;
    } else if (latest.time >= same_epoch && latest.strong == stamp.strong) {
      lanes |= latest.lanes;
    }
    latest = stamp;
    latest.lanes = lanes;
  }
  return defined;
}

void SharedChecker::write(const Warp& warp, const Stamp& stamp, Range range, bool changed) {
  const u32 synced = ordering_.synced();
  for (Cell& cell : cells(range)) {
    const bool as_before = is_defined(cell) != (stamp.undefined != 0);
    if (!changed && as_before && cell.write.time != kInFlight) continue;
    if (cell.write.time >= synced) require_ordered(warp, stamp, cell.write, "write", range.address);
    for (const Stamp& read : cell.reads) {
      if (read.time >= synced) require_ordered(warp, stamp, read, "read", range.address);
    }
    cell.write = stamp;
  }
}

bool SharedChecker::is_undefined(Range range) const {
  return std::ranges::none_of(cells(range), [&](const Cell& cell) { return is_defined(cell); });
}

void SharedChecker::read_by_proxy(const Warp& warp, const Stamp& stamp, Range range) {
  read(warp, stamp, range);
  for (const Cell& cell : cells(range)) {
    const Stamp& write = cell.write;
    if (write.asynchronous != 0 || !is_defined(cell) || ordering_.proxy_fenced(write)) continue;
    warp.fail(
        *Lanes(stamp.lanes), CUDA_ERROR_LAUNCH_FAILED,
        format("missing proxy fence: no fence.proxy.async follows %s to shared offset %u",
               describe(write, warp.grid->kernel, "store").c_str(), range.address - kSharedStart));
  }
}

void SharedChecker::begin_copy(const Warp& warp, Stamp stamp, Range range) {
  stamp.time = kInFlight;
  write(warp, stamp, range, true);
}

void SharedChecker::end_copy(Stamp stamp, Range range) {
  stamp.asynchronous = 1;
  for (Cell& cell : cells(range)) cell.write = stamp;
}

}  // namespace gpusim
