// pow, with the special values of C's, and expm1 and log1p. They run on whole vectors.
//
// pow is e^(y ln x), with enough bits to spare that a result which its type holds comes out exact:
// for f32 by two series in f64, and for f64 by series in pairs of f64.
#pragma once

#include "families/common/kernels/functions.hpp"

namespace transcendental {

// x = 2^e * m, with m within a factor of sqrt(2) of 1, for an x that is positive and normal. Then
// ln m = 2 atanh(s), for s = (m - 1) / (m + 1).
template <Double V>
struct Factored {
  V e, m, s;

  ACCY_FN explicit Factored(V x) {
    constexpr u64 kOne = 0x3ff0000000000000;
    constexpr u64 kRootHalf = 0x3fe6a09e667f3bcd;
    const BitsOf<V> offset = bit_cast<BitsOf<V>>(x) + (kOne - kRootHalf);
    e = bit_cast<V>(offset >> 52 | 0x4330000000000000ULL) - (0x1p52 + 1023);
    m = bit_cast<V>((offset & 0xfffffffffffffULL) + kRootHalf);
    s = (m - 1.0) / (m + 1.0);
  }
};

template <Double V>
ACCY_FN V series_log(V x) {
  const auto [e, m, s] = Factored<V>(x);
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

// A number as an unrounded sum.
template <Double V>
struct Pair {
  V high, low;

  // `a` is 0, or no smaller than `b`.
  ACCY_FN static Pair sum(V a, V b) {
    const V high = fn::add(a, b);
    return {high, (a - high) + b};
  }
  ACCY_FN static Pair product(V a, V b) {
    const V high = fn::mul(a, b);
    return {high, mul_add(a, b, -high)};
  }
};

// ln 2 in two parts, of which the first has exact products with any exponent.
constexpr f64 kDoubleLn2High = 0x1.62e42fefa38p-1;
constexpr f64 kDoubleLn2Low = 0x1.ef35793c7673p-45;

// To about 64 bits. The terms up to s^3 are carried in pairs.
template <Double V>
ACCY_FN Pair<V> pair_log(V x) {
  using P = Pair<V>;
  const auto [e, m, s] = Factored<V>(x);
  const P divisor = P::sum(splat<V>(1), m);
  const V twice_s_low = mul_add(-s, divisor.low, mul_add(-s, divisor.high, m - 1.0)) * (1.0 - s);
  const P square = P::product(s, s);
  const P cube = P::product(square.high, s);
  const P third = P::product(cube.high, splat<V>(2.0 / 3));
  const V third_low =
      third.low + mul_add(square.low, s, cube.low) * (2.0 / 3) + cube.high * 0x1.5555555555555p-55;
  const V tail = cube.high * square.high *
                 polynomial(square.high, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15,
                            2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25);
  const P first = P::sum(e * kDoubleLn2High, s + s);
  const P second = P::sum(first.high, third.high);
  const V slope = polynomial(square.high, 1.0, 1.0, 1.0);
  return P::sum(second.high, first.low + second.low + third_low + twice_s_low * slope +
                                 e * kDoubleLn2Low + tail);
}

// e^r = 1 + r + r^2 * this, for an r within +-0.35.
template <Double V>
ACCY_FN V exp_tail(V r) {
  return polynomial(r, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320,
                    1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800);
}

// e^x = 2 * half_power * (1 + excess), for an x from -700 to 710.
template <Double V>
struct PairExponential {
  V half_power;
  Pair<V> excess;

  ACCY_FN explicit PairExponential(Pair<V> x) {
    constexpr f64 kShifter = 0x1.8p52 + 1022;
    const V shifted = mul_add(x.high, 1.4426950408889634, kShifter);
    const V n = shifted - kShifter;
    const auto [r, lost] =
        Pair<V>::sum(mul_add(n, -kDoubleLn2High, x.high), mul_add(n, -kDoubleLn2Low, x.low));
    half_power = bit_cast<V>(bit_cast<BitsOf<V>>(shifted) << 52);
    excess = {r, mul_add(r * r, exp_tail(r), mul_add(lost, r, lost))};
  }
};

// With s half the power of two, which cannot overflow, e^x - 1 = 2 * (s * excess + (s - 1 / 2)).
template <Single V>
ACCY_FN V expm1(V x) {
  const Exponential<V> power(at_most(at_least(x, -20.0F), 89.0F));
  const V s = power.first_half * 0.5F * power.second_half;
  const V near_zero = select(x == 0.0F, x, power.excess);
  return select(s == 0.5F, near_zero, residual(s, power.excess, s - 0.5F) * 2.0F);
}

template <Double V>
ACCY_FN V expm1(V x) {
  const PairExponential<V> power({at_most(at_least(x, -40.0), 710.0), splat<V>(0)});
  const V s = power.half_power;
  const V excess = select(x == 0.0, x, power.excess.high + power.excess.low);
  return or_library(
      x == x, select(s == 0.5, excess, mul_add(s, excess, s - 0.5) * 2.0),
      [](f64 lane) { return ACCY_LIBM(expm1)(lane); }, x);
}

// What the sum loses moves its logarithm by that over the sum.
template <Single V>
ACCY_FN V log1p(V x) {
  const V sum = x + 1.0F;
  const V lost = select(sum > 0.0F && sum < 0x1p24F, (x - (sum - 1.0F)) / sum, splat<V>(0));
  return select(sum == 1.0F, x, transcendental::log(sum) + lost);
}

template <Double V>
ACCY_FN V log1p(V x) {
  const V sum = x + 1.0;
  const auto [high, low] = pair_log(sum);
  return or_library(
      sum > 0.0 && sum < infinity<V>(),
      select(sum == 1.0, x, high + (low + (x - (sum - 1.0)) / sum)),
      [](f64 lane) { return ACCY_LIBM(log1p)(lane); }, x);
}

// x^y, given |x|^y.
template <class V>
ACCY_FN V signed_power(V size, V x, V y) {
  const V half = y * Lane<V>(0.5);
  const auto whole = integer_below(y) == y;
  return select(x < splat<V>(0) && x > -infinity<V>() && !whole, not_a_number<V>(),
                select(whole && integer_below(half) != half, with_sign(size, x), size));
}

template <Single V>
ACCY_FN V pow(V x, V y) {
  const V size = magnitude(x);
  const auto ordinary = size > 0.0F && size < infinity<V>();
  const auto logarithm = select(ordinary, series_log(convert<f64>(size)),
                                convert<f64>(select(size == 0.0F, -infinity<V>(), size)));
  const auto exponent = at_most(at_least(convert<f64>(y) * logarithm, -200.0), 200.0);
  const V power = select(size == 1.0F && y == y, splat<V>(1), convert<f32>(series_exp(exponent)));
  return select(x == 1.0F || y == 0.0F, splat<V>(1), signed_power(power, x, y));
}

template <Double V>
ACCY_FN V pow(V x, V y) {
  const V size = magnitude(x);
  const auto [high, low] = pair_log(size);
  Pair<V> exponent = Pair<V>::product(y, high);
  exponent.low = mul_add(y, low, exponent.low);
  const PairExponential<V> power(exponent);
  const auto near_one = Pair<V>::sum(splat<V>(1), power.excess.high);
  const V result = (near_one.high + (near_one.low + power.excess.low)) * 2.0 * power.half_power;
  return or_library(
      size >= 0x1p-1022 && size < infinity<V>() && magnitude(exponent.high) < 700.0,
      signed_power(result, x, y), [](f64 a, f64 b) { return ACCY_LIBM(pow)(a, b); }, x, y);
}

// By squaring, so it wraps as products do. A negative power is truncated, as a quotient is.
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

namespace fn {
using transcendental::expm1, transcendental::log1p, transcendental::pow;
}
