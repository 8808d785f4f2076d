// Selects a few keys from short rows, many rows at once, one in each vector lane. Squares of codes
// are transposed, and each vector is then inserted among the best so far, with no branch on a key.
//
// Limits: rows have at least a vector of keys, and k is at most kMostResults.
#include "families/sort/kernels/cpu/rows.hpp"
#include "families/sort/kernels/topk.hpp"

using given::Code;  // signed and at least 32 bits; it holds Bits
using given::kMostResults;

constexpr int kRows = kLanes<Code>;
using Codes = Vec<Code, kRows>;

// In the order of a stable sort.
struct Best {
  Codes codes[kMostResults];
  Codes places[kMostResults];

  // Each entry becomes the one above it, the new one, or stays.
  ACCY_FN void insert(Codes code, Index place, Index k) {
    Index rank = lesser(place, k - 1);
    Codes enters = place < k ? Codes(-1) : Codes(code < codes[rank]);
    Codes lower_code = enters ? code : codes[rank];
    Codes lower_place = enters ? Codes(place) : places[rank];
#pragma nounroll
    for (; rank > 0; --rank) {
      const Codes above = codes[rank - 1];
      const Codes above_place = places[rank - 1];
      enters = Codes(code < above);
      codes[rank] = __builtin_elementwise_max(above, lower_code);
      places[rank] = enters ? above_place : lower_place;
      lower_code = __builtin_elementwise_min(above, code);
      lower_place = enters ? Codes(place) : above_place;
    }
    codes[0] = lower_code;
    places[0] = lower_place;
  }
};

// Lanes past the last row repeat it.
ACCY_FN void select_rows(const Args& __restrict args, Index first, Index count) {
  constexpr Code kSign = kLowest<Code>;
  const Order order = order_of(args);
  const Bits* keys[kRows];
  for (int i = 0; i < kRows; ++i) keys[i] = row_at(args, first + lesser<Index>(i, count - 1)).keys;

  Best best;
  for (Index place = 0; place < args.length;) {
    const Index start = lesser(place, args.length - kRows);
    Codes square[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      square[i] = convert<Code>(order.code(load<kRows>(keys[i] + start))) ^ kSign;
    }
    transpose(square);
#pragma nounroll
    for (; place < start + kRows; ++place) best.insert(square[place - start], place, args.k);
  }

#pragma nounroll
  for (Index i = 0; i < count; ++i) {
    const Row row = row_at(args, first + i);
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index rank = 0; rank < args.k; ++rank) {
      const Code place = reinterpret_cast<const Code*>(best.places + rank)[i];
      write_result(args, row, rank, place, Value(place));
    }
  }
}

ACCY_KERNEL() {
  for_each_batch(args, host, [&](Index first, Index last, Index) {
    for (; first < last; first += kRows)
      select_rows(args, first, lesser<Index>(kRows, last - first));
  });
}
