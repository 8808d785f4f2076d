// Finds reads of global memory that nothing wrote, and accesses that race with an earlier write of
// the same launch, such as a payload passed between blocks without release and acquire. A write is
// also checked against the latest weak read, which finds the hazards of working in place.
//
// Strong (volatile, relaxed or atomic) accesses do not race with each other, but promise no order
// either. So the first unordered strong load after a strong store sees the old value half the time.
#pragma once

#include "tests/gpusim/checks/ordering.hpp"
#include "tests/gpusim/machine/memory.hpp"

namespace gpusim {

struct Access;

class GlobalChecker {
 public:
  explicit GlobalChecker(u32 granule);

  // May point lanes at an old value.
  void read(Access& access, const Order& order);
  void before_strong_store(const Access& access);
  void write(const Access& access, bool strong, u32 changed);

 private:
  // The launch's reads, or its writes. One lane's is numbered by its index times 32, plus the lane.
  struct History {
    struct Entry {
      Stamp stamp;
      u64 block;
    };

    // The number of its lane 0.
    u32 add(const Warp& warp, bool strong);

    const char* kind;
    std::vector<Entry> entries = std::vector<Entry>(1);
    // For each granule, the number of the latest, or 0.
    std::unordered_map<const Allocation*, HostArray<u32>> latest{};
  };
  struct OldValue {
    std::array<u8, 32> bytes;
    u32 size;
    u32 writer;
    bool written;
  };

  u32* latest_of(History& history, const Allocation& allocation, bool create) const;
  static void require_ordered(const Access& access, u32 lane, const History& history, u32 earlier,
                              bool strong);
  void offer_old_value(Access& access, u32 lane, u32 writer);

  u32 shift_;
  History reads_{"read"};
  History writes_{"write"};
  std::unordered_map<u64, OldValue> old_values_;
  std::array<OldValue, kLanes> offered_{};
};

// Faults if nothing wrote any byte of the range.
void require_written(const Warp& warp, u32 lane, const Allocation& allocation, u64 address,
                     u64 bytes);

}  // namespace gpusim
