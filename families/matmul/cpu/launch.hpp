// What the CPU's algorithms share: their launches' common part, and the terms of their cost models.
// Cycle counts are fitted to one core of Zen 3 (AVX2) and of Zen 4 (AVX-512), and elsewhere scaled
// by vector width and FMA rate.
#pragma once

#include <algorithm>

#include "families/common/cpu_effort.hpp"
#include "families/matmul/cpu_partition.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {

inline constexpr double kFmaLatency = 4;
inline constexpr double kLoadsPerCycle = 2;

// Sums in a vector register.
Index lanes_of(const Shape& shape);
// The same, or fewer for lines of that length: vectors may overlap, but not be longer than a line.
Index lanes_within(const Shape& shape, Index length);
// Whether the factors' elements are sums already.
bool is_native(const Shape& shape);
// The words of the workspace that a sum takes while it waits: see kernels/cpu_chains.hpp.
inline Index saved_words(const Shape& shape) { return is_chained(shape) ? 2 : 1; }
// For one vector multiply-add.
double fma_cycles(const Shape& shape);

std::string unless_k(const Shape& shape);

bool finishes_in_registers(const Shape& shape);
// To finish a block of c through memory.
double finish_cycles(const Shape& shape, Index rows, Index columns, Index lanes);
// For kernels/cpu_pack.hpp to copy a block of a factor that is already in a cache.
double pack_cycles(const Shape& shape, const Matrix& factor, Index outers, Index depth,
                   Order target, Index lanes);

// The registers that sum a tile of c. Tiles of `short_rows` make up the last rows.
struct RegisterTile {
  Index rows = 1;
  Index vectors = 1;
  Index short_rows = rows == 6 ? 4 : ceil_div(rows, 2);

  // Sums cost(height) over the tiles that cover that many rows, as the kernels' tile_height does.
  template <class Cost>
  double over_rows(Index count, Cost cost) const {
    const Index whole = std::max<Index>(count / rows - 1, 0);
    double total = double(whole) * cost(rows);
    for (Index left = count - whole * rows; left > 0;) {
      const bool is_short = left <= short_rows || (left > rows && left <= 2 * short_rows);
      total += cost(is_short ? short_rows : rows);
      left -= is_short ? short_rows : rows;
    }
    return total;
  }
};

// The tiles that leave registers for one row of b and one element of a.
RegisterTile square_tile(const DeviceInfo& device);
RegisterTile narrow_tile(const DeviceInfo& device);

// What a kernel is compiled for.
struct CpuVariant {
  std::string_view file;
  Order a = Order::strided;
  Order b = Order::strided;
  Index lanes = 1;
  RegisterTile tile{};
  Extents extents = Extents::arguments;
};

// Starts a launch with all that kernels/cpu_output.hpp and kernels/cpu_blocks.hpp need.
KernelBuilder cpu_kernel(const Shape& shape, const CpuVariant& variant, const Partition& cut);
// Gives each worker that many sums of its own, from the start of a cache line.
void add_workspace(KernelBuilder& kernel, Program& program, const Shape& shape,
                   const Partition& cut, Index sums);

// Enough slices for a large machine, while their sums stay small.
Index cpu_slices(const Shape& shape);

// The last resort, or with `reduces` the second half of a split.
struct Plain {
  bool reduces = false;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape&) { return ""; }
  double predict(const Shape& shape) const { return plan(shape).ns; }
  void launch(const Shape& shape, Program& program) const;
  Partition plan(const Shape& shape) const;
};

struct CpuReduce : Plain {
  CpuReduce() : Plain{.reduces = true} {}
};

}  // namespace accy::matmul
