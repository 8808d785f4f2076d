// What the CPU's algorithms share: their launches' common part, and the terms of their cost models.
// Cycle counts are fitted to one Zen 3 core, and scaled by the device's vector width and FMA rate.
#pragma once

#include <algorithm>

#include "families/matmul/cpu_partition.hpp"

namespace accy::matmul {

inline constexpr double kFmaLatency = 4;
inline constexpr double kLoadsPerCycle = 2;
inline constexpr Index kLineBytes = 64;

// Sums in a vector register.
Index lanes_of(const Shape& shape);
// Whether the factors' elements are sums already.
bool is_native(const Shape& shape);
// For one vector multiply-add.
double fma_cycles(const Shape& shape);

bool finishes_in_registers(const Shape& shape);
// To finish a block of c through memory.
double finish_cycles(const Shape& shape, Index rows, Index columns, Index lanes);

// Starts a launch with all that kernels/cpu_output.hpp and kernels/cpu_blocks.hpp need.
KernelBuilder cpu_kernel(const Shape& shape, std::string_view file, Order a, Order b, Index lanes,
                         const Partition& cut);
// Gives each worker that many sums of its own, from the start of a cache line.
void add_workspace(KernelBuilder& kernel, Program& program, const Shape& shape,
                   const Partition& cut, Index sums);

// Enough slices for a large machine, while their sums stay small.
Index cpu_slices(const Shape& shape);

// The registers of kernels/cpu_tile.hpp.
struct RegisterTile {
  Index rows;
  Index vectors;

  Index short_rows() const { return rows == 6 ? 4 : std::max<Index>(rows / 2, 1); }

  // Sums cost(height) over the tiles that cover that many rows.
  template <class Cost>
  double over_rows(Index count, Cost cost) const {
    const Index whole = std::max<Index>(count / rows - 1, 0);
    double total = double(whole) * cost(rows);
    for (Index left = count - whole * rows; left > 0;) {
      const bool is_short = left <= short_rows() || (left > rows && left <= 2 * short_rows());
      total += cost(is_short ? short_rows() : rows);
      left -= is_short ? short_rows() : rows;
    }
    return total;
  }

  void describe(KernelBuilder& kernel, const Shape& shape) const {
    kernel.constant("kTileRows", rows)
        .constant("kShortRows", short_rows())
        .constant("kTileVectors", vectors)
        .flag("kFinishInRegisters", finishes_in_registers(shape));
  }
};

}  // namespace accy::matmul
