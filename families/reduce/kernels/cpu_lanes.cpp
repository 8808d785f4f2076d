// Many short totals, one in each vector lane. Their runs are shuffled into columns, each of which
// takes one join. Every total is formed strictly in order, and is too short to need a Carry.
//
// The shortest runs lie end to end, and are taken whole. Others go in blocks of 16 bytes from each
// run, of which the second overlaps the first if the length does not divide.
//
// Args: `length`, and those of for_each_row for the walk over the totals, which are contiguous in
// out.
#include "families/common/kernels/cpu_interleave.hpp"
#include "families/common/kernels/cpu_row.hpp"

using given::combine;  // (earlier, later): the operator
using given::In, given::Out, given::Acc;
using given::kLength;  // of runs that are taken whole; else 0

constexpr int kWidth = kLanes<Acc>;
constexpr int kPiece = kPieceLanes<Acc, kWidth>;
constexpr int kBlock = kLength > 0 ? kLength : kPiece;
// Far enough for memory to answer in time.
constexpr Index kAhead = 4096 / sizeof(In);

using Vector = Vec<Acc, kWidth>;

// Of kWidth runs that start `pitch` apart.
ACCY_FN Vector totals_of_group(const In* x, Index pitch, Index length) {
  Vector columns[kBlock];
  const auto read = [&](Index position) __attribute__((always_inline)) {
    load_columns(columns, x + position, kLength > 0 ? kPiece : pitch);
#pragma unroll
    for (int i = 0; i < kBlock * kWidth; i += kCacheLine / sizeof(In)) {
      __builtin_prefetch(x + kAhead + position * kWidth + i);
    }
  };
  const Index head = kLength > 0 ? kLength : (length - 1 & kBlock - 1) + 1;
  read(0);
  Vector totals = columns[0];
#pragma unroll
  for (int i = 1; i < kBlock; ++i) {
    if (i < head) totals = combine(totals, columns[i]);
  }
#pragma nounroll
  for (Index position = head; kLength == 0 && position < length; position += kBlock) {
    read(position);
#pragma unroll
    for (const Vector& column : columns) totals = combine(totals, column);
  }
  return totals;
}

ACCY_FN Acc total_of_single(const In* x, Index length) {
  Acc total = cast<Acc>(x[0]);
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = 1; i < length; ++i) total = combine(total, cast<Acc>(x[i]));
  return total;
}

ACCY_KERNEL() {
  for_each_row<false>(host, args, [](const Args& a, auto start, Index /*row*/, Index count) {
    const In* const x = a.x + start(0);
    Out* const out = a.out + start(1);
    const Index pitch = a.plane.strides[0][1];
    Index i = 0;
#pragma nounroll
    for (; i + kWidth <= count; i += kWidth) {
      store_as(out + i, totals_of_group(x + i * pitch, pitch, a.length));
    }
#pragma nounroll
    for (; i < count; ++i) out[i] = cast<Out>(total_of_single(x + i * pitch, a.length));
  });
}
