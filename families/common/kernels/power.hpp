// pow, with the special values of C's.
//
// f32: e^(y ln x) by two series in f64, on whole vectors. They are good to 1e-10, so a result that
//   f32 holds comes out exact.
// f64: the platform's own function, a lane at a time.
// Integers: by squaring, and wrapping as products do.
#pragma once

#include "families/common/kernels/transcendental.hpp"

namespace transcendental {

// For an x that is positive and finite. With x = 2^e * m, ln m = 2 atanh((m - 1) / (m + 1)).
template <Double V>
ACCY_FN V series_log(V x) {
  constexpr u64 kOne = 0x3ff0000000000000;
  constexpr u64 kRootHalf = 0x3fe6a09e667f3bcd;
  const BitsOf<V> offset = bit_cast<BitsOf<V>>(x) + (kOne - kRootHalf);
  const V e = bit_cast<V>(offset >> 52 | 0x4330000000000000ULL) - (0x1p52 + 1023);
  const V m = bit_cast<V>((offset & 0xfffffffffffffULL) + kRootHalf);
  const V s = (m - 1.0) / (m + 1.0);
  const V odd =
      polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15);
  return mul_add(e, 0.6931471805599453, s * odd);
}

// For an x within +-700.
template <Double V>
ACCY_FN V series_exp(V x) {
  constexpr f64 kShifter = 0x1.8p52 + 1023;
  const V shifted = mul_add(x, 1.4426950408889634, kShifter);
  const V r = mul_add(shifted - kShifter, -0.6931471805599453, x);
  return bit_cast<V>(bit_cast<BitsOf<V>>(shifted) << 52) *
         polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040,
                    1.0 / 40320, 1.0 / 362880);
}

template <Single V>
ACCY_FN V pow(V x, V y) {
  const V size = magnitude(x);
  const auto ordinary = size > 0.0F && size < infinity<V>();
  const auto logarithm = select(ordinary, series_log(convert<f64>(size)),
                                convert<f64>(select(size == 0.0F, -infinity<V>(), size)));
  const auto exponent = at_most(at_least(convert<f64>(y) * logarithm, -200.0), 200.0);
  const V power = select(size == 1.0F && y == y, splat<V>(1), convert<f32>(series_exp(exponent)));
  const auto whole = integer_below(y) == y;
  const auto odd = whole && integer_below(y * 0.5F) != y * 0.5F;
  const V result = select(x < 0.0F && ordinary && !whole, not_a_number<V>(),
                          select(odd, with_sign(power, x), power));
  return select(x == 1.0F || y == 0.0F, splat<V>(1), result);
}

template <Double V>
ACCY_FN V pow(V a, V b) {
  return each_lane([](f64 x, f64 y) { return ACCY_LIBM(pow)(x, y); }, a, b);
}

// A negative power is truncated, as a quotient is.
template <class V>
  requires(!kIsFloating<Lane<V>>)
ACCY_FN V pow(V base, V exponent) {
  using Bits = BitsOf<V>;
  const V one = splat<V>(1);
  V power = one;
  if constexpr (kIsSignedInteger<Lane<V>>) {
    const auto negative = exponent < splat<V>(0);
    power = select(negative && base != one && base != splat<V>(-1), splat<V>(0), one);
    exponent = select(negative, V(exponent & one), exponent);
  }
  for (Bits left = bit_cast<Bits>(exponent); any_lane(left != splat<Bits>(0)); left >>= 1) {
    power = select((left & splat<Bits>(1)) != splat<Bits>(0), op::mul(power, base), power);
    base = op::mul(base, base);
  }
  return power;
}

}  // namespace transcendental
