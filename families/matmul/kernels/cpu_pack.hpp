// Copies a block of a factor into the form that the packed kernel multiplies: words of the sum's
// size, each one element converted or, with kPairs, two small integers adjacent along k.
#pragma once

#include "families/matmul/kernels/cpu_output.hpp"

#if defined(__AVX512BW__)
constexpr int kWidestPairBytes = 64;
#elif defined(__AVX2__)
constexpr int kWidestPairBytes = 32;
#elif defined(__SSE2__)
constexpr int kWidestPairBytes = 16;
#else
constexpr int kWidestPairBytes = 0;
#endif

// x86 multiplies and adds pairs of i16 at the rate of an FMA, and so does twice the work.
constexpr bool kPairs =
    kSame<Sum, u32> && (sizeof(In) == 1 || kSame<In, i16>) && kVectorBytes <= kWidestPairBytes;
constexpr int kWordDepth = kPairs ? 2 : 1;

template <class V>
ACCY_FN V multiply_add_words(V a, V b, V sum) {
  using Halves = Vec<i16, sizeof(V) / 2>;
  if constexpr (!kPairs) {
    return multiply_add(a, b, sum);
#ifdef __SSE2__
  } else if constexpr (sizeof(V) == 64) {
    return sum + V(__builtin_ia32_pmaddwd512(Halves(a), Halves(b)));
  } else if constexpr (sizeof(V) == 32) {
    return sum + V(__builtin_ia32_pmaddwd256(Halves(a), Halves(b)));
  } else {
    return sum + V(__builtin_ia32_pmaddwd128(Halves(a), Halves(b)));
#endif
  }
}

template <class V>
ACCY_FN V pair_of(V low, V high) {
  if constexpr (kPairs) return (low & 0xffffU) | high << 16;
  return low;
}

template <class T, T... Lanes>
struct Butterfly {
  // Swaps the off-diagonal blocks, Half lanes wide, between two rows.
  template <int Half>
  ACCY_FN static void swap(Sums& upper, Sums& lower) {
    const Sums above = upper;
    upper =
        __builtin_shufflevector(above, lower, (Lanes & Half ? kWidth + Lanes - Half : Lanes)...);
    lower =
        __builtin_shufflevector(above, lower, (Lanes & Half ? kWidth + Lanes : Lanes + Half)...);
  }
};

template <int Half = kWidth / 2>
ACCY_FN void transpose(Sums (&square)[kWidth]) {
  if constexpr (Half > 0) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (i & Half) continue;
      __make_integer_seq<Butterfly, int, kWidth>::template swap<Half>(square[i], square[i + Half]);
    }
    transpose<Half / 2>(square);
  }
}

// A block of `outers` by `depth` elements, read as words.
template <int Contiguous>
struct WordBlock {
  Factor<Contiguous> factor;
  Index outers;
  Index depth;

  // Zero beyond the block.
  ACCY_FN Sum one(Index outer, Index word) const {
    if (outer >= outers) return 0;
    const Index first = word * kWordDepth;
    const Sum second = kPairs && first + 1 < depth ? cast<Sum>(*factor.at(outer, first + 1)) : 0;
    return pair_of(cast<Sum>(*factor.at(outer, first)), second);
  }

  // kWidth whole words along the contiguous axis.
  ACCY_FN Sums vector(const In* from) const {
    if constexpr (!kPairs) {
      return load_as<Sum, kWidth>(from);
    } else if constexpr (Contiguous == kAlongDepth) {
      return bit_cast<Sums>(load_as<i16, sizeof(Sums) / 2>(from));
    } else {
      return pair_of(load_as<Sum, kWidth>(from),
                     load_as<Sum, kWidth>(from + factor.depth_stride()));
    }
  }
};

// Writes each word to place(outer, word), with zeros for the outers from block.outers up to
// `padded`. Places are contiguous along the axis `Target`, for kWidth words from each multiple, and
// `pitch` apart along the other.
template <int Target, int Contiguous, class Destination>
[[gnu::noinline]] static void pack(const WordBlock<Contiguous> block, Index padded, Index pitch,
                                   Destination place) {
  Index square_outers = 0;
  Index square_words = 0;
  if constexpr (Contiguous != kStrided) {
    square_outers = block.outers / kWidth * kWidth;
    square_words = block.depth / (kWordDepth * kWidth) * kWidth;
    constexpr bool kByDepth = Contiguous == kAlongDepth;
    const Index line_stride =
        kByDepth ? block.factor.outer_stride() : block.factor.depth_stride() * kWordDepth;
    // kWidth lines of the source are read side by side, from end to end.
    for (Index line = 0; line < (kByDepth ? square_outers : square_words); line += kWidth) {
#pragma nounroll
      for (Index along = 0; along < (kByDepth ? square_words : square_outers); along += kWidth) {
        const Index outer = kByDepth ? line : along;
        const Index word = kByDepth ? along : line;
        const In* from = block.factor.at(outer, word * kWordDepth);
        Sums square[kWidth];
#pragma unroll
        for (int i = 0; i < kWidth; ++i, from += line_stride) square[i] = block.vector(from);
        if constexpr (Contiguous != Target) transpose(square);
        Sum* to = place(outer, word);
#pragma unroll
        for (int i = 0; i < kWidth; ++i, to += pitch) store(to, square[i]);
      }
    }
  }

  const Index words = ceil_div(block.depth, kWordDepth);
  for (Index outer = square_words == words ? square_outers : 0; outer < padded; ++outer) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index word = outer < square_outers ? square_words : 0; word < words; ++word) {
      *place(outer, word) = block.one(outer, word);
    }
  }
}
