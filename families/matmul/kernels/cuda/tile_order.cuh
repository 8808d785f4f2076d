// The tiles of kRows x kColumns that cover what is summed of c, and the order in which they go.
#pragma once

#include "families/matmul/kernels/product.hpp"

using given::kGroupRows;  // of tiles, that are numbered together
using given::kPart;
using given::kRows, given::kColumns;  // of a block's tile of c

struct TilePosition {
  u32 batch;
  Index row;
  Index column;
};

// Tiles are numbered down groups of kGroupRows rows, so that the blocks that run together share
// their parts of a and b in the L2 cache. A half of c has T (T + 1) / 2 square tiles. They form a
// rectangle too, when each of the long rows is followed by a short one.
ACCY_FN TilePosition position_of_tile(const Args& args, u32 tile) {
  static_assert(kPart == Part::all || kRows == kColumns);
  const u32 side = ceil_div(u64(args.m), kRows);
  const u32 down = kPart == Part::all ? side : (side + 1) / 2;
  const u32 across = kPart == Part::all ? ceil_div(u64(args.n), kColumns) : side | 1;
  if (down * across == 1) return {tile, 0, 0};

  const u32 batch = tile / (down * across);
  tile -= batch * down * across;
  const u32 first = tile / across / kGroupRows * kGroupRows;
  const u32 height = lesser<u32>(kGroupRows, down - first);
  tile -= first * across;
  u32 row = first + tile % height;
  u32 column = tile / height;
  if constexpr (kPart != Part::all) {
    const u32 long_row = side / 2 + row;
    const u32 major = column <= long_row ? long_row : side / 2 - 1 - row;
    const u32 minor = column <= long_row ? column : column - long_row - 1;
    row = kPart == Part::upper ? minor : major;
    column = kPart == Part::upper ? major : minor;
  }
  return {batch, Index(row) * kRows, Index(column) * kColumns};
}

// Whether a rectangle of c has an element that is summed.
ACCY_FN constexpr bool meets_part(Index row, Index column, int rows, int columns) {
  return kPart == Part::all ||
         (kPart == Part::upper ? column + columns > row : column < row + rows);
}

// Read afresh, so that what follows from it is worked out again after a main loop, rather than held
// in registers all along.
ACCY_FN u32 fresh_block_index() {
  u32 block;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  return block;
}
ACCY_FN u32 fresh_thread_index() {
  u32 thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread;
}
