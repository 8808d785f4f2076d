// Asynchronous work that a block has started. It finishes as late as is legal: when it is waited
// for.
#pragma once

#include <deque>
#include <functional>

#include "tests/gpusim/checks/shared.hpp"

namespace gpusim {

struct Block;
struct Grid;

// One lane's cp.async.
struct PendingCopy {
  const u8* source;
  u32 source_bytes;  // the rest of the range gets zeros
  SharedChecker::Range range;
  u32 pc;
  u32 group;
};

// A TMA store or a wgmma, whose source in shared memory must stay as it is until the wait.
struct PendingRead {
  std::vector<SharedChecker::Range> ranges;
  u64 checksum = 0;
  u32 pc = 0;
  u32 group = 0;
  std::function<void()> finish;
};

// Work in commit groups, which are numbered from 1.
template <class T>
struct Groups {
  // Takes the work that must be complete for at most `newest` groups to be left.
  template <class Finish>
  void wait(u64 newest, const Finish& finish) {
    size_t done = 0;
    for (; done < items.size() && items[done].group + newest <= committed; ++done) {
      finish(items[done]);
    }
    items.erase(items.begin(), items.begin() + static_cast<s64>(done));
  }

  std::vector<T> items;
  u32 committed = 0;
};

struct WarpPending {
  std::array<Groups<PendingCopy>, kLanes> copies;
  std::array<Groups<PendingRead>, kLanes> bulk_stores;
  Groups<PendingRead> products;
  bool products_fenced = false;
};

struct MemoryBarrier {
  u32 expected = 0;
  s64 arrivals_left = 0;
  s64 bytes_left = 0;
  u64 phase = 0;
  Stamp created;
  Clock arriving{};
  Clock completed{};
  std::deque<std::function<void(MemoryBarrier&)>> transfers;
};

MemoryBarrier& barrier_at(Warp& warp, u32 lane, u32 address);
// The stamp of a copy that completes on the barrier at `address`, which its waiters will acquire.
Stamp completion(Grid& grid, MemoryBarrier& barrier, u32 address, u32 pc);
void finish_copy(Block& block, const PendingCopy& copy, Stamp stamp);

// Checks and counts a read through the async proxy, and notes what it saw.
void begin_read(Warp& warp, u32 lanes, PendingRead& read);
void end_read(Warp& warp, u32 lanes, const PendingRead& read);

}  // namespace gpusim
