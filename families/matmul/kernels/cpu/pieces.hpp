// Quantised rows that are not transposed, for a single row of a, whose values then serve four
// vectors. A piece is 16 codes. Vector `row` of the four has a piece of every fourth row from `row`
// on, and only the sums are transposed.
#pragma once

#include "families/matmul/kernels/cpu/block_lanes.hpp"

using given::kWidth;

constexpr int kPiece = 16;

// A reader for the decoders' codes, which asked for a piece's first quad give all four.
template <Quantized Format>
struct PieceReader {
  const BlockLanes<Format>& block;
  int row;

  ACCY_FN Words word(u32 first) const { return block.pieces(row, first); }

  // The only field that codes have holds a bit of each, so a lane's are shifted down to it.
  template <class T>
  ACCY_FN Words field(int offset) const {
    return block.fields(row, offset) >> lane_numbers<u32, kWidth>() % 4U * 4U;
  }
};

template <Quantized Format>
ACCY_FN Words piece_codes(const GroupLanes<Format>& group, int piece, int row) {
  return Format::codes(PieceReader<Format>{group.block, row},
                       group.number * group.kQuads + 4 * piece);
}

// Four values, in each 16 bytes of a vector.
template <class T>
ACCY_FN Vec<T, kWidth> load_for_pieces(const T* from) {
  const Vec<T, 4> four = load<4>(from);
  return [&]<int... I>(Sequence<int, I...>) -> Vec<T, kWidth> {
    return __builtin_shufflevector(four, four, I % 4 ...);
  }(__make_integer_seq<Sequence, int, kWidth>{});
}

// The sum of each piece's lanes, in its row's lane: (0 + 2) + (1 + 3).
template <class V>
ACCY_FN V piece_sums(const V (&v)[4]) {
  const V low = zipped<1, 0>(v[0], v[1]) + zipped<1, 1>(v[0], v[1]);
  const V high = zipped<1, 0>(v[2], v[3]) + zipped<1, 1>(v[2], v[3]);
  return zipped<2, 0>(low, high) + zipped<2, 1>(low, high);
}
