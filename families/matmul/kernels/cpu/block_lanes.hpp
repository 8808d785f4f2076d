// Quantised blocks with one row of weights in each lane. The bytes are transposed before they are
// decoded, when there are four to eight times fewer of them, and every scale is then a vector.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/common/kernels/quantized.hpp"

using given::kWidth;  // a multiple of 4

using Words = Vec<u32, kWidth>;
using Ints = Vec<i32, kWidth>;
using Reals = Vec<f32, kWidth>;

// Gives the caller a frame pointer. Without one the compiler cannot align the vectors that it
// spills, and on some calls half of them straddle cache lines.
ACCY_FN void align_spills() { asm volatile("" ::"r"(__builtin_frame_address(0))); }

// The same vector, but the compiler cannot see where it came from.
template <class V>
ACCY_FN V opaque(V vector) {
#ifdef __AVX2__
  if constexpr (sizeof(V) == 32) asm("" : "+x"(vector));
#endif
  return vector;
}

// Where each lane's row starts.
struct LaneRows {
  const u8* of[kWidth];

  // Takes rows `gap` apart, of that many with a stride in weights. Lanes left over repeat the last.
  template <Quantized Format>
  ACCY_FN LaneRows(WeightPointer<Format> first, Index stride, Index rows, Index gap = 1) {
    const Index bytes = stride / Format::kWeights * Format::kBytes * gap;
    of[0] = first.block().bytes;
#pragma unroll
    for (int i = 1; i < kWidth; ++i) of[i] = of[i - 1] + (i * gap < rows ? bytes : 0);
  }
};

// Within each 16 bytes, takes Size lanes from a and from b in turn, out of their half `Half`.
template <int Size, int Half, class V>
ACCY_FN V zipped(V a, V b) {
  return permute(a, b, [](int i) {
    return i / 4 * 4 + 2 * Half + (Size == 1 ? i % 4 / 2 : i % 2) + i / Size % 2 * kWidth;
  });
}

// Within each 16 bytes, takes every other lane of a and then of b, from lane First on.
template <int First, class V>
ACCY_FN V unzipped(V a, V b) {
  return permute(a, b, [](int i) { return i / 4 * 4 + First + i % 2 * 2 + i / 2 % 2 * kWidth; });
}

// Transposes the square in each 16 bytes.
template <class V>
ACCY_FN void transpose_fours(V* v) {
  const V low[] = {zipped<1, 0>(v[0], v[1]), zipped<1, 0>(v[2], v[3])};
  const V high[] = {zipped<1, 1>(v[0], v[1]), zipped<1, 1>(v[2], v[3])};
  v[0] = zipped<2, 0>(low[0], low[1]);
  v[1] = zipped<2, 1>(low[0], low[1]);
  v[2] = zipped<2, 0>(high[0], high[1]);
  v[3] = zipped<2, 1>(high[0], high[1]);
}

// A reader for the decoders, of the block that is `at` bytes into each row.
template <Quantized Format>
class BlockLanes {
 public:
  ACCY_FN BlockLanes(const LaneRows& rows, Index at) : rows_(rows), at_(at) {
#pragma unroll
    for (int i = 0; i < kWords; i += 4) {
#pragma unroll
      for (int row = 0; row < 4; ++row) words_[i + row] = pieces(row, i);
      transpose_fours(words_ + i);
    }
  }

  ACCY_FN Words word(u32 i) const { return words_[i]; }

  template <class T>
  ACCY_FN Vec<T, kWidth> field(int offset) const {
    Vec<T, kWidth> lanes;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      lanes[i] = StoredBlock<Format>{rows_.of[i] + at_}.template field<T>(offset);
    }
    return lanes;
  }

  // The four words from word `first` on, of every fourth row from `row` on.
  template <int Lanes = kWidth>
  ACCY_FN Vec<u32, Lanes> pieces(int row, u32 first) const {
    if constexpr (Lanes == 4) {
      return bit_cast<Vec<u32, 4>>(load<16>(rows_.of[row] + at_ + Format::kBody + 4 * first));
    } else {
      Vec<u32, Lanes> both;
      both.lo = pieces<Lanes / 2>(row, first);
      both.hi = pieces<Lanes / 2>(row + Lanes / 2, first);
      return both;
    }
  }

  // In the same places, four copies of a u32 field.
  ACCY_FN Words fields(int row, int offset) const {
    Words lanes;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      lanes[i] = StoredBlock<Format>{rows_.of[i / 4 * 4 + row] + at_}.template field<u32>(offset);
    }
    return lanes;
  }

 private:
  static constexpr int kWords = Format::kBytes / 16 * 4;

  const LaneRows& rows_;
  Index at_;
  Words words_[kWords];
};

// Of each group of a block.
template <Quantized Format>
struct ScaleLanes {
  static constexpr int kGroups = Format::kWeights / Format::kGroup;

  Reals scales[kGroups];
  Reals offsets[kGroups];

  ACCY_FN explicit ScaleLanes(const BlockLanes<Format>& block) {
    // Stored only at the end, or the compiler would read the block's fields again after each.
    Reals all[2][kGroups];
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      all[0][group] = Format::scale(block, group);
      if constexpr (Format::kHasOffset) all[1][group] = Format::offset(block, group);
    }
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      scales[group] = all[0][group];
      if constexpr (Format::kHasOffset) offsets[group] = all[1][group];
    }
  }
};

// A word of codes less the bias, as i8.
template <Quantized Format>
ACCY_FN Words signed_codes(Words codes) {
  return bit_cast<Words>(bit_cast<Vec<u8, 4 * kWidth>>(codes) - u8(Format::kBias));
}

// One of a word's i8, times 2^24, which takes one instruction to bring to the top.
ACCY_FN Reals raised(Words four, int byte) {
  const auto shuffled = [=]<int Byte>() -> Words {
    using Bytes = Vec<u8, 4 * kWidth>;
    return bit_cast<Words>(permute(bit_cast<Bytes>(four), Bytes(0), [](int i) {
      return i % 4 == 3 ? i - 3 + Byte : 4 * kWidth + i;
    }));
  };
  const Words top = byte == 0   ? four << 24
                    : byte == 1 ? shuffled.operator()<1>()
                    : byte == 2 ? shuffled.operator()<2>()
                                : four & 0xff000000U;
  return convert<f32>(convert<i32>(top));
}

// What turns each lane's codes into weights.
template <Quantized Format>
struct Scaling {
  Reals scale;
  Reals offset = 0.0F;

  template <class Block, class Number>
  ACCY_FN Scaling(const Block& block, Number group) : scale(Format::scale(block, group)) {
    if constexpr (Format::kHasOffset) offset = Format::offset(block, group);
  }
  ACCY_FN Scaling(const ScaleLanes<Format>& all, u32 group) : scale(all.scales[group]) {
    if constexpr (Format::kHasOffset) offset = all.offsets[group];
  }

  // No weight is larger than kLargest times this.
  static constexpr f32 kLargest = Format::kHasOffset ? 1 : Format::kBias;
  ACCY_FN Reals reach() const {
    if constexpr (!Format::kHasOffset) return __builtin_elementwise_abs(scale);
    const Reals half = scale * (Format::kTop / 2.0F);
    return __builtin_elementwise_abs(half) + __builtin_elementwise_abs(offset + half);
  }
};

// One group of a block in each lane.
template <Quantized Format>
struct GroupLanes : Scaling<Format> {
  using Scaling<Format>::scale, Scaling<Format>::offset;

  static constexpr int kQuads = Format::kGroup / 4;

  const BlockLanes<Format>& block;
  u32 number;

  ACCY_FN GroupLanes(const BlockLanes<Format>& lanes, u32 group)
      : Scaling<Format>(lanes, group), block(lanes), number(group) {}
  ACCY_FN GroupLanes(const BlockLanes<Format>& lanes, const ScaleLanes<Format>& all, u32 group)
      : Scaling<Format>(all, group), block(lanes), number(group) {}

  ACCY_FN Words codes(u32 quad) const { return Format::codes(block, number * kQuads + quad); }

  // Code i less the bias, times 2^24.
  ACCY_FN Reals raised_code(u32 i) const {
    return raised(signed_codes<Format>(codes(i / 4)), i % 4);
  }

  // Exactly as weight_of gives it. Powers of two move freely in and out of a scale of f16's range.
  ACCY_FN Reals weight(u32 i) const {
    if constexpr (Format::kHasOffset) {
      const u32 shift = i % 4 * 8;
      const Reals code = convert<f32>(convert<i32>(codes(i / 4) & 0xffU << shift));
      return code * (scale * (1.0F / f32(1 << shift))) + offset;
    } else if constexpr (kSame<Format, mxfp4>) {
      return raised_code(i) * 0x1p-24F * scale;
    } else {
      return raised_code(i) * (scale * 0x1p-24F);
    }
  }
};
