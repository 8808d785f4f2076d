// Quantised rows that are transposed only in part, so that each load from a serves several vectors.
// A piece is the codes of 1, 2 or 4 neighbouring quads, in as many neighbouring lanes. As many
// vectors then hold a piece of every row, and what is left to transpose is their sums.
#pragma once

#include "families/matmul/kernels/cpu/block_lanes.hpp"

using given::kWidth;

// A reader for the decoders' codes, which asked for a piece's first quad give them all.
template <int Quads, Quantized Format>
struct PieceReader {
  const BlockLanes<Format>& block;
  int vector;

  ACCY_FN Words word(u32 first) const {
    if constexpr (Quads == 1) return block.word(first);
    if constexpr (Quads == 4) return block.pieces(vector, first);
    const Words even = block.pieces(2 * vector, first / 4 * 4);
    const Words odd = block.pieces(2 * vector + 1, first / 4 * 4);
    return first % 4 == 0 ? zipped<2, 0>(even, odd) : zipped<2, 1>(even, odd);
  }

  // The only field that codes have holds a bit of each, so a lane's are shifted down to it.
  template <class T>
  ACCY_FN Words field(int offset) const {
    if constexpr (Quads == 1) return block.template field<T>(offset);
    static_assert(Quads != 2);
    return block.fields(vector, offset) >> lane_numbers<u32, kWidth>() % 4U * 4U;
  }
};

template <int Quads, Quantized Format>
ACCY_FN Words piece_codes(const GroupLanes<Format>& group, int first_quad, int vector) {
  return Format::codes(PieceReader<Quads, Format>{group.block, vector},
                       group.number * group.kQuads + first_quad);
}

// A value for each quad of a piece, repeated for every piece of a vector.
template <int Quads, class T>
ACCY_FN Vec<T, kWidth> load_for_pieces(const T* from) {
  const Vec<T, Quads> values = load<Quads>(from);
  return [&]<int... I>(Sequence<int, I...>) -> Vec<T, kWidth> {
    return __builtin_shufflevector(values, values, I % Quads...);
  }(__make_integer_seq<Sequence, int, kWidth>{});
}

// The sum of each piece's lanes, in its row's lane. That of four is (0 + 2) + (1 + 3).
template <class V, int Quads>
ACCY_FN V piece_sums(const V (&v)[Quads]) {
  if constexpr (Quads == 1) {
    return v[0];
  } else if constexpr (Quads == 2) {
    // Seen whole, this would become x86's horizontal addition, which is slower.
    return opaque(unzipped<0>(v[0], v[1])) + unzipped<1>(v[0], v[1]);
  } else {
    const V low = zipped<1, 0>(v[0], v[1]) + zipped<1, 1>(v[0], v[1]);
    const V high = zipped<1, 0>(v[2], v[3]) + zipped<1, 1>(v[2], v[3]);
    return zipped<2, 0>(low, high) + zipped<2, 1>(low, high);
  }
}
