// Dot products of the bytes in each lane: by VNNI or NEON's sdot where there is one, and else by
// way of sums of pairs in i16, which x86 has an instruction for. All give the same integers.
#pragma once

#include "families/matmul/kernels/cpu/block_lanes.hpp"

using given::kWidth;

#if defined(__AVX512VNNI__)
constexpr int kWidestDotBytes = 64;
#elif defined(__AVXVNNI__)
constexpr int kWidestDotBytes = 32;
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr int kWidestDotBytes = 16;
#else
constexpr int kWidestDotBytes = 0;
#endif

#if defined(__AVX512BW__)
constexpr int kWidestPairDotBytes = 64;
#elif defined(__AVX2__)
constexpr int kWidestPairDotBytes = 32;
#elif defined(__SSSE3__)
constexpr int kWidestPairDotBytes = 16;
#else
constexpr int kWidestPairDotBytes = 0;
#endif

constexpr bool kHasDots = sizeof(Words) <= kWidestDotBytes;
// Whether the left bytes may be any u8. If not, they may be any i8.
#ifdef __x86_64__
constexpr bool kDotsTakeU8 = kHasDots;
#else
constexpr bool kDotsTakeU8 = false;
#endif

using Pairs = Vec<i16, 2 * kWidth>;

template <class V>
ACCY_FN V add_dots(V sums, V left, V right) {
#ifdef __x86_64__
  if constexpr (sizeof(V) == 64) {
    return __builtin_ia32_vpdpbusd512(sums, left, right);
  } else if constexpr (sizeof(V) == 32) {
    return __builtin_ia32_vpdpbusd256(sums, left, right);
  } else {
    return __builtin_ia32_vpdpbusd128(sums, left, right);
  }
#else
  if constexpr (sizeof(V) == 16)
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
  return sums;
#endif
}

// Of i8 by i8. x86 wants the left ones unsigned, so if any is negative, the right ones take the
// signs.
template <bool AnyNegative, class V>
ACCY_FN Pairs pair_dots(V left, V right) {
  if constexpr (sizeof(V) > kWidestPairDotBytes) {
    const auto a = bit_cast<Pairs>(left);
    const auto b = bit_cast<Pairs>(right);
    return (a << 8 >> 8) * (b << 8 >> 8) + (a >> 8) * (b >> 8);
  } else {
#ifdef __x86_64__
    using Bytes = Vec<i8, sizeof(V)>;
    using Chars = Vec<char, sizeof(V)>;
    const auto signs = bit_cast<Bytes>(left);
    const Chars a = bit_cast<Chars>(AnyNegative ? __builtin_elementwise_abs(signs) : signs);
    Chars b = bit_cast<Chars>(right);
    if constexpr (sizeof(V) == 64) {
      return __builtin_ia32_pmaddubsw512(a, AnyNegative ? select(signs < i8(0), -b, b) : b);
    } else if constexpr (sizeof(V) == 32) {
      if constexpr (AnyNegative) b = __builtin_ia32_psignb256(b, bit_cast<Chars>(left));
      return __builtin_ia32_pmaddubsw256(a, b);
    } else {
      if constexpr (AnyNegative) b = __builtin_ia32_psignb128(b, bit_cast<Chars>(left));
      return __builtin_ia32_pmaddubsw128(a, b);
    }
#endif
  }
}

// The sum of each lane's two, times a factor.
template <class P>
ACCY_FN Ints add_pairs(P pairs, i16 factor) {
  if constexpr (sizeof(P) > kWidestPairDotBytes) {
    return (convert<i32>(pairs.even) + convert<i32>(pairs.odd)) * i32{factor};
#ifdef __x86_64__
  } else if constexpr (sizeof(P) == 64) {
    return __builtin_ia32_pmaddwd512(pairs, P(factor));
  } else if constexpr (sizeof(P) == 32) {
    return __builtin_ia32_pmaddwd256(pairs, P(factor));
  } else {
    return __builtin_ia32_pmaddwd128(pairs, P(factor));
#endif
  }
}

// A multiple of a sum of dots, whose left bytes are from Least to Most, and right ones from -127 to
// 127. The factor and the count of dots must be constants once loops are unrolled.
template <int Least, int Most>
class DotSum {
 public:
  ACCY_FN explicit DotSum(i32 factor = 1) : factor_(factor) {}

  ACCY_FN void add(Words left, Ints right) {
    if constexpr (kHasDots) {
      sums_ = add_dots(sums_, convert<i32>(left), right);
    } else {
      if (++waiting_ * early() * kLargestPair > kLargestI16) *this = DotSum(factor_, total());
      // Or the compiler would put off all the additions to the end, and spill their terms.
      pairs_ = opaque(pairs_ + pair_dots<(Least < 0)>(convert<i32>(left), right));
    }
  }

  ACCY_FN Ints total() const {
    return kHasDots ? sums_ * factor_ : sums_ + add_pairs(pairs_ * early(), factor_ / early());
  }

 private:
  static constexpr int kLargestI16 = 32767;
  static constexpr int kLargestPair = 2 * 127 * greater(Most, -Least);

  ACCY_FN DotSum(i32 factor, Ints sums) : sums_(sums), factor_(factor), waiting_(1) {}
  // Half of a factor that is too large for i16 goes into the pairs.
  ACCY_FN i16 early() const { return factor_ > kLargestI16 ? 2 : 1; }

  Ints sums_ = 0;
  Pairs pairs_ = 0;
  i32 factor_;
  int waiting_ = 0;  // dots in the pairs
};
