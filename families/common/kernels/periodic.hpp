// sin, cos and the floating remainder: the functions that take whole periods off their argument.
//
// They run on whole vectors. What only rare arguments need is behind a branch that a vector takes
// if any lane must, and no lane's result depends on that.
#pragma once

#include "families/common/kernels/functions.hpp"

namespace transcendental {

// The sine after that many quarter turns, from the sine and the cosine of the rest.
template <class V>
ACCY_FN V by_quadrant(BitsOf<V> quarters, V sine, V cosine) {
  const V size = select((quarters & 1U) != 0U, cosine, sine);
  return bit_cast<V>(bit_cast<BitsOf<V>>(size) ^ quarters >> 1 << (8 * sizeof(Lane<V>) - 1));
}

// x = (quarters + 4 n) * pi / 2 + rest, with `rest` within about pi / 4.
template <class V>
struct Angle {
  BitsOf<V> quarters;
  V rest;

  // Cody and Waite's reduction, with pi / 2 in three parts.
  ACCY_FN explicit Angle(V x) {
    constexpr f32 kShifter = 0x1.8p23F;
    const V shifted = mul_add(x, 0.63661977F, kShifter);
    const V n = shifted - kShifter;
    quarters = bit_cast<BitsOf<V>>(shifted);
    rest = residual(n, splat<V>(-0x1.921fb6p0F), x);
    rest = residual(n, splat<V>(0x1.777a5cp-25F), rest);
    rest = residual(n, splat<V>(0x1.ee59dap-50F), rest);
    const auto large = magnitude(x) > 0x1p17F;
    if (any_lane(large)) reduce_large(convert<f64>(x), large);
  }

  // Payne and Hanek's, with 1 / (2 pi) in pieces of 26 bits, whose products with x are exact. Whole
  // turns are dropped from each, so the sum is exact too for as long as it may still cancel.
  template <class Wide, class Condition>
  ACCY_FN void reduce_large(Wide x, Condition large) {
    Wide turns = splat<Wide>(0);
    Wide count = splat<Wide>(0x1.8p52);  // its last bits are the quarters
    const auto take = [&](f64 piece) {
      const Wide product = x * piece;
      turns += product - nearest_integer(product);
      const Wide whole = nearest_integer(turns * 4.0);
      turns -= whole * 0.25;
      count += whole;
    };
    [&](auto... pieces) { (take(pieces), ...); }(0x1.45f3068p-3, 0x1.7272208p-29, 0x1.4a7f09p-56,
                                                 0x1.abe8fa8p-81, 0x1.a6ee06p-109, 0x1.b62959p-134,
                                                 0x1.278872p-159, 0x1.07f944p-188);
    quarters = select(large, convert<u32>(bit_cast<BitsOf<Wide>>(count)), quarters);
    rest = select(large, convert<f32>(turns * 6.283185307179586), rest);
  }

  // Of the angle after that many more quarter turns.
  ACCY_FN V sine(u32 more) const {
    const V s = rest * rest;  // up to 0.63
    const V odd =
        mul_add(polynomial(s, -0.16666654F, 0.008332107F, -1.9508037e-4F) * s, rest, rest);
    const V even = polynomial(s, 1.0F, -0.5F, 0.041666646F, -1.3887297e-3F, 2.442987e-5F);
    return by_quadrant(quarters + more, odd, even);
  }
};

template <Single V>
ACCY_FN V sin(V x) {
  return select(x == 0.0F, x, Angle<V>(x).sine(0));
}
template <Single V>
ACCY_FN V cos(V x) {
  return Angle<V>(x).sine(1);
}

// Of x after that many more quarter turns, for an x within +-2^30: the same reduction, and Taylor's
// series.
template <Double V>
ACCY_FN V series_sine(V x, u64 more) {
  constexpr f64 kShifter = 0x1.8p52;
  const V shifted = mul_add(x, 0.6366197723675814, kShifter);
  const V n = shifted - kShifter;
  const V r = mul_add(n, 0x1.f1976b7ed8fbcp-110,
                      mul_add(n, -0x1.1a62633145c07p-54, mul_add(n, -0x1.921fb54442d18p0, x)));
  const V s = r * r;
  const V odd = polynomial(s, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800,
                           1.0 / 6227020800, -1.0 / 1307674368000, 1.0 / 355687428096000);
  const V even = polynomial(s, 1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800,
                            1.0 / 479001600, -1.0 / 87178291200, 1.0 / 20922789888000);
  return by_quadrant(bit_cast<BitsOf<V>>(shifted) + more, mul_add(odd * s, r, r), even);
}

template <Double V>
ACCY_FN V sin(V x) {
  return or_library(
      magnitude(x) < 0x1p30, select(x == 0.0, x, series_sine(x, 0)),
      [](f64 lane) { return ACCY_LIBM(sin)(lane); }, x);
}
template <Double V>
ACCY_FN V cos(V x) {
  return or_library(
      magnitude(x) < 0x1p30, series_sine(x, 1), [](f64 lane) { return ACCY_LIBM(cos)(lane); }, x);
}

// The exact remainder of a finite number by a normal one, both without a sign. It is long division,
// 25 bits of the quotient at a time, so that for values of f32 the products need no FMA.
template <Double V>
ACCY_FN V divided_rest(V rest, V divisor) {
  using Bits = Like<i64, V>;
  constexpr i64 kExponentUnit = 1LL << 52;
  do {
    const Bits gap = bit_cast<Bits>(rest) - bit_cast<Bits>(divisor);
    const Bits scale = op::max(gap, splat<Bits>(25 * kExponentUnit)) - 25 * kExponentUnit;
    const V multiple = bit_cast<V>(bit_cast<Bits>(divisor) + (scale & -kExponentUnit));
    rest = mul_add(-integer_below(rest / multiple), multiple, rest);
    rest = select(rest < 0.0, rest + multiple, rest);  // the quotient was rounded up
  } while (any_lane(rest >= divisor));
  return rest;
}

}  // namespace transcendental

namespace fn {

using transcendental::cos, transcendental::sin;

template <transcendental::Single V>
ACCY_FN V rem(V a, V b) {
  using namespace transcendental;
  const auto defined = magnitude(a) < infinity<V>() && magnitude(b) > 0.0F;
  const auto divides = defined && magnitude(a) >= magnitude(b);
  const auto rest = divided_rest(convert<f64>(select(divides, magnitude(a), splat<V>(0))),
                                 convert<f64>(select(divides, magnitude(b), splat<V>(1))));
  return select(divides, with_sign(convert<f32>(rest), a), select(defined, a, not_a_number<V>()));
}

template <transcendental::Double V>
ACCY_FN V rem(V a, V b) {
  using namespace transcendental;
  const auto usual =
      magnitude(a) < infinity<V>() && magnitude(b) >= 0x1p-1022 && magnitude(b) < infinity<V>();
  V rest = splat<V>(0);
  if constexpr (kHasFma) {
    rest =
        divided_rest(select(usual, magnitude(a), rest), select(usual, magnitude(b), splat<V>(1)));
  }
  return or_library(
      usual, with_sign(rest, a), [](f64 x, f64 y) { return ACCY_LIBM(fmod)(x, y); }, a, b);
}

}  // namespace fn
