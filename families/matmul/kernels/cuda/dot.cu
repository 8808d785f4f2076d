// A few rows times a b whose columns lie along k, at the speed of memory. A warp owns kRows
// elements of one column of c. Its lanes take quads along k in turn, and add up by shuffles. With
// a complex b, the even lanes take its real parts, and the odd ones its imaginary parts.
//
// Order: depends only on k, since lanes take the same quads whether or not they are aligned.
#include "families/matmul/kernels/cuda/quad.cuh"

using given::InA, given::InB;
using given::kQuadsA;  // whether a is read in aligned quads
using given::kQuadsB;  // whether b is read in aligned quads
using given::kRows;    // of c, that a block takes
using given::kWarps;   // in a block

// The parts of complex numbers alternate, so neither lies in quads.
constexpr bool kWholeQuadsA = kQuadsA && kRowParts == 1;
constexpr bool kWholeQuadsB = kQuadsB && kColumnParts == 1;

ACCY_KERNEL(kWarps* kWarp) {
  const u32 across = ceil_div(u64(args.n), kWarps * kColumnParts);
  const u32 down = ceil_div(u64(args.m), kRows);
  // Blocks that share a column of b are neighbours.
  const Index row = Index(blockIdx.x % down) * kRows;
  const Index column =
      (Index(blockIdx.x / down % across) * kWarps + threadIdx.x / kWarp) * kColumnParts;
  if (column >= args.n) return;
  const Product product(args, blockIdx.x / down / across);
  const int lane = threadIdx.x % kWarp;

  // Missing rows repeat the last one, and are never stored.
  const InA* a[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) a[i] = product.a.at(lesser(row + i, args.m - 1), 0);
  const InB* b = product.b.at(column + lane % kColumnParts, 0);
  const Index a_stride = product.a.depth_stride();
  const Index b_stride = product.b.depth_stride();

  // Several loads of b are in flight at once.
  constexpr int kInFlight = kRows == 1 ? 4 : 2;
  constexpr int kSpan = kWarp / kColumnParts * kQuad;
  Sum sums[kRows] = {};
  Sum highs[kRows] = {};
#pragma unroll 1
  for (Index start = lane / kColumnParts * kQuad; start < product.k; start += kInFlight * kSpan) {
    Pack<InB, kQuad> right[kInFlight];
#pragma unroll
    for (int u = 0; u < kInFlight; ++u) {
      right[u] = load_quad<kWholeQuadsB>(b + start * b_stride + u * kSpan * b_stride, b_stride,
                                         product.k - start - u * kSpan);
    }
#pragma unroll
    for (int u = 0; u < kInFlight; ++u) {
      const Index depth = start + u * kSpan;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const auto left =
            load_quad<kWholeQuadsA>(a[i] + depth * a_stride, a_stride, product.k - depth);
#pragma unroll
        for (int d = 0; d < kQuad; ++d) {
          sums[i] = multiply_add(cast<Sum>(left[d]), cast<Sum>(right[u][d]), sums[i]);
        }
      }
    }
    if (ends_chain<kInFlight * kQuad>(is_chained(args), u32(start) / (kInFlight * kSpan))) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) carry(highs[i], sums[i]);
    }
  }

#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    if (is_chained(args)) sums[i] += highs[i];
#pragma unroll
    for (int distance = kWarp / 2; distance >= kColumnParts; distance /= 2) {
      sums[i] += __shfl_xor_sync(kAllLanes, sums[i], distance);
    }
  }
  Value mine{};
#pragma unroll
  for (int i = 0; i < kRows; i += kRowParts) {
    const Value value = joined([&](int p, int q) {
      return kColumnParts == 1 ? sums[i + p] : __shfl_sync(kAllLanes, sums[i + p], q);
    });
    if (lane == i) mine = value;
  }
  if (lane < kRows && lane % kRowParts == 0 && row + lane < args.m) {
    finish_element(args, product, element_row(row + lane), element_column(column), mine);
  }
}
