// Many short rows, one in each vector lane. They are shuffled into columns, each of which takes one
// join, and back. Every row is joined strictly in order, and is too short to need a Carry.
//
// The shortest rows lie end to end, and are taken whole. Others go in blocks of 16 bytes from each
// row, of which the second overlaps the first if the length does not divide. A block is read before
// the one before it is written, so out may be x.
#include "families/common/kernels/cpu_interleave.hpp"
#include "families/scan/kernels/run.hpp"

using given::kDirection;  // the step of x and out along a row: 1 or -1
using given::kLength;     // of rows that are taken whole; else 0

constexpr int kWidth = kLanes<Acc>;
constexpr int kBlock = kLength > 0 ? kLength : kPieceLanes<Acc, kWidth>;
// Far enough for memory to answer in time.
constexpr Index kAhead = 4096 / sizeof(In);

using Vector = Vec<Acc, kWidth>;

// Moves `total` past an element, and gives that element's result.
template <class V>
ACCY_FN V advance(V& total, V element, bool first) {
  const V before = first ? identity<V>() : total;
  total = first && !kSeeded ? element : combine(before, element);
  return kExclusive ? before : total;
}

// kBlock positions of kWidth rows.
struct Block {
  Vector columns[kBlock];

  // The offset of its lowest element.
  ACCY_FN static Index start(Index position) {
    return kDirection > 0 ? position : -position - (kBlock - 1);
  }
  ACCY_FN static Index step(Index pitch) { return kLength > 0 ? kPieceLanes<Acc, kWidth> : pitch; }

  ACCY_FN Block(const In* x, Index pitch, Index position) {
    load_columns(columns, x + start(position), step(pitch));
  }

  // Returns the total of the first `kept` positions, which is where the next block starts.
  ACCY_FN Vector scan(Vector total, bool first, Index kept) {
    Vector next = total;
#pragma unroll
    for (int i = 0; i < kBlock; ++i) {
      Vector& column = columns[kDirection > 0 ? i : kBlock - 1 - i];
      column = advance(total, column, first && i == 0);
      if (i < kept) next = total;
    }
    return next;
  }

  ACCY_FN void write(Out* out, Index pitch, Index position) {
    store_columns(columns, out + start(position), step(pitch));
  }
};

// The rows are visited in pieces, which hardware does not foresee. So each block fetches a like
// share of later rows.
ACCY_FN void fetch(Row rows, Index position) {
#pragma unroll
  for (int i = 0; i < kBlock * kWidth; i += kCacheLine / sizeof(Acc)) {
    __builtin_prefetch(rows.x + kAhead + position * kWidth + i);
    __builtin_prefetch(rows.out + kAhead + position * kWidth + i, 1);
  }
}

ACCY_FN void scan_group(const Args& args, Row rows) {
  const Index x_pitch = args.rows.strides[0][0];
  const Index out_pitch = args.rows.strides[1][0];
  Block first(rows.x, x_pitch, 0);
  Index position = (args.length - 1 & kBlock - 1) + 1;
  Vector total = first.scan({}, true, position);
  fetch(rows, 0);
  if constexpr (kLength > 0) return first.write(rows.out, out_pitch, 0);
  Block block(rows.x, x_pitch, position);
  first.write(rows.out, out_pitch, 0);
#pragma nounroll
  while (true) {
    fetch(rows, position);
    total = block.scan(total, false, kBlock);
    block.write(rows.out, out_pitch, position);
    position += kBlock;
    if (position == args.length) return;
    block = Block(rows.x, x_pitch, position);
  }
}

ACCY_FN void scan_single(const Args& args, Row row) {
  Acc total{};
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = 0; i < args.length; ++i) {
    row.out[i * kDirection] = cast<Out>(advance(total, cast<Acc>(row.x[i * kDirection]), i == 0));
  }
}

ACCY_KERNEL() {
  const Index rows = args.rows.count();
  const Index per_task = round_up(ceil_div(rows, args.tasks), kWidth);
  host.parallel_for(ceil_div(rows, per_task), [&](Index task) {
    const Args a = args;  // stores cannot alias a local
    const Index end = lesser(rows, (task + 1) * per_task);
    Index row = task * per_task;
#pragma nounroll
    for (; row + kWidth <= end; row += kWidth) scan_group(a, row_at(a, row));
#pragma nounroll
    for (; row < end; ++row) scan_single(a, row_at(a, row));
  });
}
