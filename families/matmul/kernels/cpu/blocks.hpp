// How threads share a batch of products: c is cut into blocks, and workers claim runs of them from
// a counter. A worker's number picks its private part of the workspace.
//
// Args has the count of `blocks`, their block_rows and block_columns, the count of `workers`, and
// the blocks that one takes at a time, `claim`. A `workspace` has worker_words sums for each
// worker.
#pragma once

#include "families/matmul/kernels/product.hpp"

using given::kPart;
using given::kShortRows;  // of the tiles that make up the last rows
using given::kTileRows;   // of a register tile

// Pointers to Count lines of a factor, of which `present` exist. The rest repeat the last one, so
// that a tile needs no edge case but to leave their sums unstored.
template <int Parts = 1, class T, int Count>
ACCY_FN void point_at_lines(const T* (&lines)[Count], const T* first, Index stride, Index present) {
  lines[0] = first;
#pragma unroll
  for (int i = 1; i < Count; ++i) {
    lines[i] =
        i % Parts != 0 ? lines[i - 1] + 1 : lines[i - Parts] + (i < present ? Parts * stride : 0);
  }
}

// The rows of the next tile, with `left` to go. Two short tiles beat a whole one followed by one
// that is nearly empty.
ACCY_FN int tile_height(Index left) {
  const bool is_short = left <= kShortRows || (left > kTileRows && left <= 2 * kShortRows);
  return is_short ? kShortRows : kTileRows;
}

struct Block {
  Index row;
  Index rows;
  Index column;
  Index columns;

  // The columns that are written in one of its rows: [first_in, end_in).
  ACCY_FN Index first_in(Index line) const {
    return kPart == Part::upper ? greater(column, element_row(line) * kColumnParts) : column;
  }
  ACCY_FN Index end_in(Index line) const {
    const Index end = column + columns;
    return kPart == Part::lower ? lesser(end, (element_row(line) + 1) * kColumnParts) : end;
  }

  // The rows that are summed for the columns [first, end): [first_row(first), end_row(end)).
  ACCY_FN Index first_row(Index first) const { return kSumsLower ? greater(row, first) : row; }
  ACCY_FN Index end_row(Index end) const {
    return kPart == Part::upper ? lesser(row + rows, end) : row + rows;
  }
  ACCY_FN bool is_summed() const { return first_row(column) < end_row(column + columns); }
};

// Calls run(first, count, worker) for runs of blocks that cover them all.
template <class Run>
ACCY_FN void share_blocks(const Args& args, const Host& host, const Run& run) {
  if (args.workers == 1) return run(0, args.blocks, 0);

  Index claimed = 0;
  host.parallel_for(args.workers, [&](Index worker) {
    while (true) {
      const Index first = __atomic_fetch_add(&claimed, args.claim, __ATOMIC_RELAXED);
      if (first >= args.blocks) return;
      run(first, lesser(args.claim, args.blocks - first), worker);
    }
  });
}

// Calls body(product, block, worker) once for each block of each product.
template <class Body>
ACCY_FN void for_each_block(const Args& args, const Host& host, Body body) {
  const auto run = [&](Index first, Index count, Index worker) __attribute__((noinline)) {
    Index batch = 0;
    Index row = 0;
    Index column = 0;
    if (first != 0) {
      const Index across = ceil_div(args.n, args.block_columns);
      const Index down = ceil_div(args.m, args.block_rows);
      column = first % across * args.block_columns;
      row = first / across % down * args.block_rows;
      batch = first / across / down;
    }
    for (; count > 0; --count) {
      body(Product(args, batch),
           Block{row, lesser(args.block_rows, args.m - row), column,
                 lesser(args.block_columns, args.n - column)},
           worker);
      if ((column += args.block_columns) < args.n) continue;
      column = 0;
      if ((row += args.block_rows) < args.m) continue;
      row = 0;
      ++batch;
    }
  };
  share_blocks(args, host, run);
}
