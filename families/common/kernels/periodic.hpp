// sin, cos and the floating remainder: the functions that take whole periods off their argument.
//
// f32: on whole vectors, for arguments of any size. What only large arguments need is behind a
//   branch that a vector takes if any lane must, and no lane's result depends on that.
// f64: the platform's own functions, a lane at a time.
#pragma once

#include "families/common/kernels/transcendental.hpp"

namespace transcendental {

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
    const BitsOf<V> quadrant = quarters + more;
    const V size = select((quadrant & 1U) != 0U, even, odd);
    return bit_cast<V>(bit_cast<BitsOf<V>>(size) ^ (quadrant & 2U) << 30);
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

// Exact, as long division in f64, 25 bits or more of the quotient at a time.
template <Single V>
ACCY_FN V fmod(V a, V b) {
  using Wide = Like<f64, V>;
  using Bits = Like<i64, V>;
  constexpr i64 kExponentUnit = 1LL << 52;
  const auto defined = magnitude(a) < infinity<V>() && magnitude(b) > 0.0F;
  const auto divides = defined && magnitude(a) >= magnitude(b);
  const Wide divisor = convert<f64>(select(divides, magnitude(b), splat<V>(1)));
  Wide rest = convert<f64>(select(divides, magnitude(a), splat<V>(0)));
  do {
    const Bits gap = bit_cast<Bits>(rest) - bit_cast<Bits>(divisor) - 25 * kExponentUnit;
    const Wide multiple =
        bit_cast<Wide>(bit_cast<Bits>(divisor) + (op::max(gap, splat<Bits>(0)) & -kExponentUnit));
    rest -= integer_below(rest / multiple) * multiple;
  } while (any_lane(rest >= divisor));
  return select(divides, with_sign(convert<f32>(rest), a), select(defined, a, not_a_number<V>()));
}

template <Double V>
ACCY_FN V sin(V x) {
  return each_lane([](f64 lane) { return ACCY_LIBM(sin)(lane); }, x);
}
template <Double V>
ACCY_FN V cos(V x) {
  return each_lane([](f64 lane) { return ACCY_LIBM(cos)(lane); }, x);
}
template <Double V>
ACCY_FN V fmod(V a, V b) {
  return each_lane([](f64 x, f64 y) { return ACCY_LIBM(fmod)(x, y); }, a, b);
}

}  // namespace transcendental
