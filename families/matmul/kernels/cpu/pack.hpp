// Copies a block of a factor into the form that a tile multiplies: words of the sum's size, each
// one element converted, or else kWordDepth small integers that are adjacent along k.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/output.hpp"

using given::InA, given::kWidth;
using given::kMayPair;  // whether sums have 32 bits, and the factors are small enough to share one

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
constexpr bool kPairs = kMayPair && kVectorBytes <= kWidestPairBytes;
// Arm's dot products do four times the work, if both factors are i8 or both are u8.
#ifdef __ARM_FEATURE_DOTPROD
constexpr bool kQuads = kMayPair && kVectorBytes == 16;
#else
constexpr bool kQuads = false;
#endif
constexpr int kWordDepth = kQuads ? 4 : kPairs ? 2 : 1;

// Each lane holds two i16. This is the sum of their two products.
template <class V>
ACCY_FN V pair_products(V a, V b) {
  using Halves = Vec<i16, sizeof(V) / 2>;
  if constexpr (sizeof(V) > kWidestPairBytes) {
    using Wide = Like<i32, V>;
    return V((Wide(a) >> 16) * (Wide(b) >> 16)) + V((Wide(a << 16) >> 16) * (Wide(b << 16) >> 16));
#ifdef __SSE2__
  } else if constexpr (sizeof(V) == 64) {
    return V(__builtin_ia32_pmaddwd512(Halves(a), Halves(b)));
  } else if constexpr (sizeof(V) == 32) {
    return V(__builtin_ia32_pmaddwd256(Halves(a), Halves(b)));
  } else {
    return V(__builtin_ia32_pmaddwd128(Halves(a), Halves(b)));
#endif
  }
}

template <class V>
ACCY_FN V multiply_add_words(V a, V b, V sum) {
  if constexpr (kPairs) {
    return sum + pair_products(a, b);
#ifdef __ARM_FEATURE_DOTPROD
  } else if constexpr (kQuads && kSame<InA, i8>) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(b), "w"(a));
    return sum;
  } else if constexpr (kQuads) {
    asm("udot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(b), "w"(a));
    return sum;
#endif
  } else {
    return multiply_add(a, b, sum);
  }
}

// The word whose elements are element(0), element(1) and so on.
template <class Element>
ACCY_FN auto word_of(Element element) {
  auto word = element(0);
  if constexpr (kWordDepth > 1) {
    constexpr u32 kBits = 32 / kWordDepth;
#pragma unroll
    for (u32 i = 1; i < kWordDepth; ++i) {
      word = (word & ((1U << i * kBits) - 1)) | element(i) << i * kBits;
    }
  }
  return word;
}

// kWidth whole words along the contiguous axis.
template <Order Contiguous, class In>
ACCY_FN Sums load_words(const In* from, Index depth_stride) {
  if constexpr (kWordDepth == 1) {
    return load_as<Sum, kWidth>(from);
  } else if constexpr (Contiguous == Order::along_depth) {
    return bit_cast<If<Contiguous == Order::along_depth, Sums, void>>(
        load_as<Signed<4 / kWordDepth>, kWordDepth * kWidth>(from));
  } else {
    return word_of([&](int i) { return load_as<Sum, kWidth>(from + i * depth_stride); });
  }
}

// Destinations. Each is contiguous along kOrder, for kWidth words from any multiple of kWidth, and
// steps by pitch() along the other axis. Both axes must have room for a multiple of kWidth.
struct PackedRows {
  static constexpr Order kOrder = Order::along_depth;

  Sum* data;
  Index stride;

  ACCY_FN Index pitch() const { return stride; }
  ACCY_FN Sum* at(Index outer, Index word) const { return data + outer * stride + word; }
};

template <int Columns>
struct Panels {
  static constexpr Order kOrder = Order::along_outer;
  static constexpr int kPitch = Columns;

  Sum* data;
  Index stride;  // from one panel to the next

  ACCY_FN Index pitch() const { return kPitch; }
  ACCY_FN Sum* at(u64 outer, Index word) const {
    return data + outer / Columns * stride + word * Columns + outer % Columns;
  }
};

// Reads kWidth lines of the source side by side, for `length` words, at least kWidth. Lines from
// `present` on repeat the last one, and the last square moves back to end with the lines.
template <Order Contiguous, class In, class Destination>
[[gnu::noinline]] static void pack_squares(const In* first, Index stride, Index line, Index present,
                                           Index length, const Destination to) {
  constexpr bool kByDepth = Contiguous != Order::along_outer;
  const In* lines[kWidth];
  point_at_lines<kPartsIn<Contiguous>>(lines, first, kByDepth ? stride : stride * kWordDepth,
                                       present);
#pragma nounroll
  for (Index next = 0; next < length; next += kWidth) {
    const Index along = lesser(next, length - kWidth);
    Sums square[kWidth];
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if constexpr (Contiguous == Order::pairs_along_depth) {
        square[i] = load_part(lines[i - i % 2] + 2 * along, i % 2);
      } else {
        square[i] =
            load_words<Contiguous>(lines[i] + (kByDepth ? along * kWordDepth : along), stride);
      }
    }
    if constexpr (kByDepth != (Destination::kOrder == Order::along_depth) && kWidth > 1)
      transpose(square);
    Sum* const corner = kByDepth ? to.at(line, along) : to.at(along, line);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) store(corner + i * to.pitch(), square[i]);
  }
}

// Packs `outers` by `depth` elements. The outers from there up to `padded` get copies of the last.
template <Order Contiguous, class In, class Destination>
[[gnu::noinline]] static void pack(const Factor<Contiguous, In> factor, Index outers, Index padded,
                                   Index depth, const Destination to) {
  const Index whole_words = depth / kWordDepth;
  // What the squares cover.
  Index done_outers = 0;
  if constexpr (Contiguous == Order::along_depth ||
                (Contiguous == Order::pairs_along_depth && kWidth > 1)) {
    if (whole_words >= kWidth) done_outers = padded;
#pragma nounroll
    for (Index line = 0; line < done_outers; line += kWidth) {
      pack_squares<Contiguous>(factor.at(lesser(line, outers - factor.kParts), 0),
                               factor.outer_stride(), line, outers - line, whole_words, to);
    }
  } else if constexpr (Contiguous == Order::along_outer) {
    // A square that has moved back could straddle two panels.
    const bool moves_back = Destination::kOrder == Order::along_depth && outers >= kWidth;
    done_outers = moves_back ? outers : outers / kWidth * kWidth;
#pragma nounroll
    for (Index line = 0; line < whole_words; line += kWidth) {
      pack_squares<Contiguous>(factor.at(0, line * kWordDepth), factor.depth_stride(), line,
                               whole_words - line, done_outers, to);
    }
  }

  const Index words = ceil_div(depth, kWordDepth);
#pragma nounroll
  for (Index outer = words == whole_words ? done_outers : 0; outer < padded; ++outer) {
    const Factor<Contiguous, In> line = factor.from(lesser(outer, outers - 1), 0);
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index word = outer < done_outers ? whole_words : 0; word < words; ++word) {
      const Index first = word * kWordDepth;
      *to.at(outer, word) = word_of([&](int i) {
        return i == 0 || first + i < depth ? cast<Sum>(*line.at(0, first + i)) : Sum(0);
      });
    }
  }
}
