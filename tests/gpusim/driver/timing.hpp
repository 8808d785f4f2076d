// Model times, which events report. They repeat exactly and grow with the work done, so that tuning
// can be tested. They say nothing about any GPU.
#pragma once

#include <algorithm>

#include "tests/gpusim/gpusim.hpp"

namespace gpusim {

inline double transfer_nanoseconds(std::uint64_t bytes) {
  return 2000 + static_cast<double>(bytes) / 1024;
}

inline double launch_nanoseconds(const GpusimCounters& c, std::uint64_t multiprocessors) {
  const std::uint64_t issue_slots =
      c.integer_instructions + c.float_instructions + 2 * c.double_instructions +
      c.tensor_instructions + c.memory_instructions + c.warp_instructions + c.control_instructions;
  const double cycles = static_cast<double>(issue_slots) / 4 +
                        static_cast<double>(c.tensor_multiplies) / 1024 +
                        static_cast<double>(c.shared_wavefronts + 16 * c.barriers);
  return transfer_nanoseconds(32 * c.global_sectors) +
         cycles / static_cast<double>(std::min(c.blocks, multiprocessors));
}

}  // namespace gpusim
