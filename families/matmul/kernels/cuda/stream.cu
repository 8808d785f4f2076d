// A few rows times a b whose rows are contiguous, at the speed of memory. A block owns kRows rows
// of a quad of columns for each lane. Its warps take the rows of b in turn, and their sums meet in
// shared memory.
//
// Order: each warp's sum in order of depth, then the warps in order.
#include "families/matmul/kernels/cuda/quad.cuh"

using given::InA, given::InB;
using given::kQuadsB;  // whether b is read in aligned quads
using given::kRows;    // of c, that a block takes
using given::kWarps;   // in a block

constexpr int kColumns = kWarp * kQuad;

// Left to choose, ptxas sometimes spills to fit one more block.
ACCY_KERNEL(kWarps* kWarp, 1) {
  __shared__ Pack<Sum, kQuad> partial[kWarps][kRows][kWarp];
  static_assert(kRows <= kWarps);

  const u32 across = ceil_div(u64(args.n), kColumns);
  const u32 down = ceil_div(u64(args.m), kRows);
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  // Blocks that share columns of b are neighbours.
  const Index row = Index(blockIdx.x % down) * kRows;
  const Index column = Index(blockIdx.x / down % across) * kColumns + lane * kQuad;
  const Product product(args, blockIdx.x / down / across);
  const int columns = greater<Index>(lesser<Index>(args.n - column, kQuad), 0);

  // Missing rows repeat the last one, and are never stored.
  const InA* a[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) a[i] = product.a.at(lesser(row + i, args.m - 1), 0);

  // Several loads of b are in flight at once.
  constexpr int kInFlight = 4;
  Pack<Sum, kQuad> sums[kRows] = {};
  Pack<Sum, kQuad> highs[kRows] = {};
#pragma unroll 1
  for (Index start = warp; start < product.k; start += kInFlight * kWarps) {
    Pack<InB, kQuad> right[kInFlight];
#pragma unroll
    for (int u = 0; u < kInFlight; ++u) {
      const Index depth = start + u * kWarps;
      right[u] =
          load_quad<kQuadsB>(product.b.at(column, depth), 1, depth < product.k ? columns : 0);
    }
#pragma unroll
    for (int u = 0; u < kInFlight; ++u) {
      const Index depth = start + u * kWarps;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const Sum left = depth < product.k ? cast<Sum>(a[i][depth * product.a.depth_stride()]) : 0;
#pragma unroll
        for (int j = 0; j < kQuad; ++j) {
          sums[i][j] = multiply_add(left, cast<Sum>(right[u][j]), sums[i][j]);
        }
      }
    }
    if (ends_chain<kInFlight>(is_chained(args), u32(start) / (kInFlight * kWarps))) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) carry_quad(highs[i], sums[i]);
    }
  }

#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    if (is_chained(args)) carry_quad(highs[i], sums[i]);
    partial[warp][i][lane] = is_chained(args) ? highs[i] : sums[i];
  }
  __syncthreads();
  if (warp >= kRows || warp % kRowParts != 0) return;
  Pack<Sum, kQuad> totals[kRowParts] = {};
#pragma unroll
  for (int p = 0; p < kRowParts; ++p) {
#pragma unroll
    for (int other = 0; other < kWarps; ++other) {
      const Pack<Sum, kQuad> part = partial[other][warp + p][lane];
#pragma unroll
      for (int j = 0; j < kQuad; ++j) totals[p][j] += part[j];
    }
  }
  finish_quad(args, product, row + warp, column, totals[0], totals[kRowParts - 1]);
}
