// Finds races on a block's shared memory, and uses of asynchronous copies before their wait.
//
// Each granule remembers its last write and two recent reads. A store of the value that is already
// there is no race.
#pragma once

#include <span>

#include "tests/gpusim/checks/ordering.hpp"
#include "tests/gpusim/machine/memory.hpp"

namespace gpusim {

class SharedChecker {
 public:
  struct Range {
    u32 address;
    u32 bytes;
  };

  SharedChecker(size_t bytes, u32 granule, const Ordering& ordering);

  // Returns whether all of the range holds defined values.
  bool read(const Warp& warp, const Stamp& stamp, Range range);
  void write(const Warp& warp, const Stamp& stamp, Range range, bool changed);
  bool is_undefined(Range range) const;

  // A read by TMA or wgmma, which see ordinary stores only through a proxy fence.
  void read_by_proxy(const Warp& warp, const Stamp& stamp, Range range);
  // Between these two calls nothing may touch the range.
  void begin_copy(const Warp& warp, Stamp stamp, Range range);
  void end_copy(Stamp stamp, Range range);

 private:
  struct Cell {
    Stamp write;
    Stamp reads[2];
  };
  static constexpr u32 kInFlight = ~0U;

  std::span<Cell> cells(Range range) const {
    return {&cells_[range.address >> shift_], ((range.bytes - 1) >> shift_) + 1};
  }
  bool is_defined(const Cell& cell) const {
    return cell.write.time >= ordering_.started() && cell.write.undefined == 0;
  }
  void require_ordered(const Warp& warp, const Stamp& stamp, const Stamp& earlier, const char* what,
                       u32 address) const;

  const Ordering& ordering_;
  u32 shift_;
  HostArray<Cell> cells_;
};

}  // namespace gpusim
