// One level of a bottom-up merge sort, the last resort of both devices: sorted runs of `args.run`
// keys become runs of twice that, in another buffer. A run as long as the row is just copied.
//
// The output is cut into pieces of `args.piece` keys. Each finds where it starts in its two runs by
// bisection (the merge path), so pieces are independent. Ties go to the earlier run.
#pragma once

#include "families/sort/kernels/order.hpp"

// Writes positions [from, to) of the merge of [begin, middle) and [middle, end).
ACCY_FN void merge_part(const Args& args, const Row& row, Index begin, Index middle, Index end,
                        Index from, Index to) {
  const Order order = order_of(args);
  const auto right_is_first = [&](Index left, Index right) {
    return order.code(row.keys[right]) < order.code(row.keys[left]);
  };

  // Throughout, left + right == middle + the position being written.
  Index left = greater(begin, middle + from - end);
  for (Index limit = lesser(middle, from); left < limit;) {
    const Index probe = left + (limit - left) / 2;
    if (right_is_first(probe, middle + from - probe - 1)) {
      limit = probe;
    } else {
      left = probe + 1;
    }
  }
  Index right = middle + from - left;

#pragma unroll 1
  for (Index position = from; position < to; ++position) {
    const bool take_right = left == middle || (right < end && right_is_first(left, right));
    const Index source = take_right ? right++ : left++;
    row.keys_out[position] = row.keys[source];
    if (kStable) {
      row.values_out[position] = kIndices && args.run == 1 ? Value(source) : row.values[source];
    }
  }
}

ACCY_FN void merge_piece(const Args& args, Index piece) {
  const Row row = row_at(args, piece / args.pieces_per_row);
  Index from = piece % args.pieces_per_row * args.piece;
  const Index to = lesser(from + args.piece, args.length);
  while (from < to) {
    const Index begin = from & -(2 * args.run);
    const Index end = lesser(begin + 2 * args.run, args.length);
    merge_part(args, row, begin, lesser(begin + args.run, end), end, from, lesser(end, to));
    from = end;
  }
}
