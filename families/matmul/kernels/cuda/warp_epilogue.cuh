// From a warp's tensor-core sums to c. Sums are scattered over the lanes in pairs, so they pass
// through shared memory a strip at a time, and leave it as whole rows.
#pragma once

#include "families/matmul/kernels/cuda/shared_layout.cuh"
#include "families/matmul/kernels/cuda/tile_order.cuh"

using given::kPersistent;    // whether a block goes on to another tile
using given::kRunsInFlight;  // that a lane finishes at once
using given::kStripColumns;  // of the sums that a warp finishes at a time
using given::Out, given::kPart, given::kQuadsC;

// A warp's own 16 x Columns sums in shared memory.
template <int Columns>
class Strip {
 public:
  using Layout = SwizzledTile<kStripRows, Columns * sizeof(Sum), 32>;

  ACCY_FN Strip(u32 buffer, u32 lane) : buffer_(buffer), lane_(lane) {}

  // `sums` are the results of Columns / 8 instructions, four of each. An interleaved factor has
  // permuted every 16 rows or columns.
  template <bool InterleavedRows, bool InterleavedColumns>
  ACCY_FN void write(const Sum* sums) const {
    const u32 offset = Layout::at(lane_ / 4 * (InterleavedRows ? 2 : 1),
                                  lane_ % 4 * (InterleavedColumns ? 4 : 2) * sizeof(Sum));
#pragma unroll
    for (int pair = 0; pair < Columns / 4; ++pair) {
      const int low = pair % 2;
      const int right = pair / 2 % 2;
      const Sum* square = sums + pair / 4 * 8 + 2 * low;
      const int column = pair / 4 * 16 + right * (InterleavedColumns ? 2 : 8);
      shared_at<Pack<Sum, 2>>(
          buffer_ + Layout::moved(offset, low * (InterleavedRows ? 1 : 8), column * sizeof(Sum))) =
          InterleavedColumns ? Pack<Sum, 2>{square[right], square[4 + right]}
                             : Pack<Sum, 2>{square[4 * right], square[4 * right + 1]};
    }
  }

  // Finishes c from (row, column) on, and the mirror image of that if c is symmetric.
  ACCY_FN void finish(const Args& args, const Product& product, Index row, Index column) const {
    constexpr int kWidth = kQuadsC ? kQuad : 1;
    const bool on_diagonal =
        kPart != Part::all && column < row + kStripRows && row < column + Columns;
    if (on_diagonal) {
      finish_runs<1, false, true>(args, product, row, column);
      if (kPart == Part::symmetric) finish_runs<1, true, true>(args, product, column, row);
    } else {
      finish_runs<kWidth, false, false>(args, product, row, column);
      if (kPart == Part::symmetric) finish_runs<kWidth, true, false>(args, product, column, row);
    }
  }

 private:
  template <int Width, bool Mirrored, bool Masked>
  ACCY_FN void finish_runs(const Args& args, const Product& product, Index row,
                           Index column) const {
    constexpr int kLength = Mirrored ? kStripRows : Columns;
    constexpr int kLanesAcross = lesser(kLength / Width, kWarp);
    constexpr int kPassesAcross = kLength / Width / kLanesAcross;
    constexpr int kPassRows = kWarp / kLanesAcross;
    constexpr int kHeight = kStripRows * Columns / kLength;
    // A round's reads of c and the extras are in flight together, ahead of its stores.
    constexpr int kRoundRows = lesser(kHeight, kRunsInFlight / kPassesAcross * kPassRows);
    constexpr int kRuns = kRoundRows / kPassRows * kPassesAcross;

    const int across = lane_ % kLanesAcross * Width;
    const int rows = lesser<Index>(args.m - row, kHeight);
    const int columns = lesser<Index>(args.n - column, kLength) - across;
#pragma unroll 1
    for (int round = 0; round < rows; round += kRoundRows) {
      const int down = round + lane_ / kLanesAcross;
      const auto run = [&](int index) {
        const int i = index / kPassesAcross * kPassRows;
        const int j = index % kPassesAcross * kLanesAcross * Width;
        const bool inside =
            i < (j < columns ? rows - down : 0) &&
            (!Masked || is_stored<Mirrored>(int(row - column) + down + i, across + j));
        return Run<Width>{args, product, row + down, column + across, i, j, inside};
      };
      const u32 offset = Mirrored ? Layout::at(across, down * sizeof(Sum))
                                  : Layout::at(down, across * sizeof(Sum));
      Packed<Out, Width> results[kRuns];
#pragma unroll
      for (int index = 0; index < kRuns; ++index) {
        const Run<Width> place = run(index);
        results[index] = place.results(read<Width, Mirrored>(offset, place.down, place.across));
      }
#pragma unroll
      for (int index = 0; index < kRuns; ++index) run(index).store(results[index]);
      if (kRoundRows == kHeight) break;
    }
  }

  template <int Width, bool Mirrored>
  ACCY_FN Pack<Sum, Width> read(u32 offset, int down, int across) const {
    // One access moves at most 16 bytes, and never crosses an atom.
    if constexpr (!Mirrored) {
      return shared_at<Pack<Sum, Width>>(buffer_ +
                                         Layout::moved(offset, down, across * sizeof(Sum)));
    } else {
      Pack<Sum, Width> sums;
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        sums[j] = shared_at<Sum>(buffer_ + Layout::moved(offset, across + j, down * sizeof(Sum)));
      }
      return sums;
    }
  }

  u32 buffer_;
  u32 lane_;
};

// Finishes a warp's Rows x Columns sums, which are in the order of their strips. The loop has one
// copy of the epilogue, which keeps the code, and the time to compile it, small.
template <int Rows, int Columns, bool InterleavedRows = false, bool InterleavedColumns = false>
ACCY_FN void finish_warp_sums(const Args& args, const Product& product, Index row, Index column,
                              const Sum* sums, u32 buffer) {
  constexpr int kAcross = Columns / kStripColumns;
  constexpr int kStrips = Rows / kStripRows * kAcross;
  const Strip<kStripColumns> strip(buffer, threadIdx.x % kWarp);
#pragma unroll 1
  for (int index = 0; index < kStrips; ++index) {
    const Index top = row + index / kAcross * kStripRows;
    const Index left = column + index % kAcross * kStripColumns;
    if (top >= args.m || left >= args.n || !meets_part(top, left, kStripRows, kStripColumns)) {
      continue;
    }
#pragma unroll
    for (int known = 0; known < kStrips; ++known) {
      if (known != index) continue;
      strip.template write<InterleavedRows, InterleavedColumns>(sums + known * kStripColumns / 2);
      // Keeps the compiler from merging these branches into one that indexes registers.
      asm volatile("// strip %0" ::"r"(known));
    }
    __syncwarp();
    strip.finish(args, product, top, left);
    if (kStrips > 1 || kPersistent) __syncwarp();
  }
}

constexpr u32 kStripBytes = Strip<kStripColumns>::Layout::kBytes;
