// What an access costs: sectors of global memory, and passes over the shared-memory banks.
#include <algorithm>

#include "tests/gpusim/machine/access.hpp"

namespace gpusim {
namespace {

u64 count_sectors(const Access& access) {
  u64 sectors[kLanes];
  u32 count = 0;
  bool ascending = true;
  for (const u32 lane : Lanes(access.global_lanes)) {
    const u64 sector = access.address[lane] / 32;
    if (count > 0 && sector == sectors[count - 1]) continue;
    ascending &= count == 0 || sector > sectors[count - 1];
    sectors[count++] = sector;
  }
  if (ascending) return count;
  u32 distinct = 0;
  for (u32 i = 0; i < count; ++i)
    distinct += std::find(sectors, sectors + i, sectors[i]) == sectors + i;
  return distinct;
}

}  // namespace

// The 32 banks serve 128 bytes of lanes at a time: a whole warp for words, a quarter for 16 bytes.
// Within such a phase, each bank takes one wavefront for each different word asked of it.
void Access::count() {
  GpusimCounters& counters = warp.grid->counters;
  if (global_lanes != 0) {
    const u64 total = u64{bytes} * std::popcount(global_lanes);
    if (use != Use::write) counters.global_bytes_read += total;
    if (use != Use::read) counters.global_bytes_written += total;
    counters.global_sectors += count_sectors(*this);
  }
  if (shared_lanes == 0) return;
  const u32 width = std::max(bytes, 4U);
  const u32 shift = std::countr_zero(width);
  const u32 phase_lanes = 128 / width;
  const std::span<const Group> words = group_shared_lanes(~(width - 1));
  for (u32 first = 0; first < kLanes; first += phase_lanes) {
    const u32 phase = kAllLanes >> (kLanes - phase_lanes) << first;
    if ((phase & shared_lanes) == 0) continue;
    u8 asked[kLanes] = {};
    u8 wavefronts = 1;
    for (const Group& word : words) {
      if ((word.lanes & phase) != 0)
        wavefronts = std::max(wavefronts, ++asked[word.address % 128 >> shift]);
    }
    counters.shared_wavefronts += wavefronts;
    counters.bank_conflicts += wavefronts - 1;
  }
}

}  // namespace gpusim
