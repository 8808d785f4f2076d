// Cutting c into blocks for the CPU's threads; the host's side of kernels/cpu/blocks.hpp.
#pragma once

#include <functional>

#include "families/matmul/arguments.hpp"

namespace accy::matmul {

// The blocks that an algorithm takes: multiples of the steps, up to about the limits.
struct BlockRules {
  Index row_step = 1;
  Index column_step = 1;
  Index most_rows = kMaxBytes;
  Index most_columns = kMaxBytes;
  std::function<double(Index rows, Index columns)> cycles{};  // of one block
  // The share of the shorter of arithmetic and memory traffic that the longer does not hide.
  double exposed = 0;
  // What starting its runs through memory costs, as so many more bytes.
  double restart_bytes = 0;
};

struct Partition {
  Index rows = 1;  // of a block
  Index columns = 1;
  Index blocks = 1;
  Index workers = 1;
  Index claim = 1;  // blocks that a worker takes at a time
  double ns = 0;

  void describe(KernelBuilder& kernel) const;
};

// The cut and the count of threads with the least predicted time. A problem too small to pay for
// waking other threads gets one. For a part of c, blocks that cannot be whole products are square,
// and those on the diagonal count as half.
Partition partition(const Shape& shape, const BlockRules& rules);

}  // namespace accy::matmul
