// exp, log, tanh, erf and the activations made of them, in f64.
//
// On the CPU they are polynomials that run on whole vectors. Those of erf and the normal tail
// interpolate at Chebyshev's nodes. CUDA has its library's, and so has a CPU without FMA.
#pragma once

#include "families/common/kernels/power.hpp"

namespace transcendental {

// Below this the activations are -0. The bound keeps -inf from meeting a factor of 0.
constexpr f64 kVanishing = -800;

#if defined(__FMA__) || defined(__aarch64__)

// factor * e^(high + low), for a sum within +-1400. The power of two is applied last and in halves,
// so that a subnormal result is rounded once.
template <Double V>
ACCY_FN V scaled_exp(V high, V low, V factor) {
  // Adding this rounds to an integer, and leaves it in the last bits with two exponents' bias.
  constexpr f64 kShifter = 0x1.8p52 + 2046;
  const V shifted = mul_add(high, 1.4426950408889634, kShifter);
  const V n = shifted - kShifter;
  const V r = mul_add(n, -kDoubleLn2High, high) + mul_add(n, -kDoubleLn2Low, low);
  const BitsOf<V> bits = bit_cast<BitsOf<V>>(shifted);
  return mul_add(mul_add(r * r, exp_tail(r), r), factor, factor) * bit_cast<V>(bits >> 1 << 52) *
         bit_cast<V>((bits - (bits >> 1)) << 52);
}

// factor * P(a standard normal > t), for t in [0, 39].
template <Double V>
ACCY_FN V series_normal_tail(V t, V factor) {
  const V scaled = polynomial(
      (t - 5.0) / (t + 5.0), 0.769193049750063, -0.6653825028900567, 0.4953056159699764,
      -0.31353315667130455, 0.1650203661703847, -0.06911863870631016, 0.020795066799883178,
      -0.0029933767705085422, -0.0007978693984660701, 0.0005448990647731298, -5.937572800991586e-05,
      -4.97628142705858e-05, 1.6681213742042063e-05, 3.9809021578680414e-06, -2.76926709599743e-06,
      -3.366153681012471e-07, 4.331410356862585e-07, 4.2274993740065346e-08, -6.594221662477223e-08,
      -9.31356099432606e-09, 7.66307180076004e-09, 1.753048401408232e-09, -1.5877468827473365e-10);
  const auto [high, low] = Pair<V>::product(t * -0.5, t);
  return scaled_exp(high, low, factor / (t + 5.0) * scaled);
}

template <Double V>
ACCY_FN V exp(V x) {
  return scaled_exp(at_most(at_least(x, -750.0), 710.0), splat<V>(0), splat<V>(1));
}

template <Double V>
ACCY_FN V log(V x) {
  return or_library(
      x >= 0x1p-1022 && x < infinity<V>(), pair_log(x).high,
      [](f64 lane) { return ACCY_LIBM(log)(lane); }, x);
}

template <Double V>
ACCY_FN V tanh(V x) {
  const V excess = transcendental::expm1(at_most(magnitude(x), 20.0) * 2.0);
  return with_sign(magnitude(excess / (excess + 2.0)), x);
}

template <Double V>
ACCY_FN V erf(V x) {
  const V t = at_most(magnitude(x), 7.0);
  const V odd = polynomial(t * t, 0.1283791670955126, -0.3761263890318375, 0.11283791670954879,
                           -0.026866170645076792, 0.0052239776248180145, -0.000854832698083379,
                           0.0001205533111164271, -1.4925595266831182e-05, 1.6461000484121368e-06,
                           -1.6350312701054695e-07, 1.4659775274047436e-08, -1.1372848856791674e-09,
                           5.957176147748911e-11);  // t * t up to 1
  const V far = 1.0 - series_normal_tail(t * 1.4142135623730951, splat<V>(2));
  return with_sign(magnitude(select(t < 1.0, mul_add(odd, t, t), far)), x);
}

template <Double V>
ACCY_FN V gelu(V x) {
  const V t = at_most(magnitude(x), 39.0);
  return select(x < 0.0, splat<V>(-0.0), x) - series_normal_tail(t, t);
}

#else

#define ACCY_FROM_LIBRARY(name)                                          \
  template <Double V>                                                    \
  ACCY_FN V name(V x) {                                                  \
    return each_lane([](f64 lane) { return ACCY_LIBM(name)(lane); }, x); \
  }
ACCY_FROM_LIBRARY(exp)
ACCY_FROM_LIBRARY(log)
ACCY_FROM_LIBRARY(tanh)
ACCY_FROM_LIBRARY(erf)
ACCY_FROM_LIBRARY(erfc)
#undef ACCY_FROM_LIBRARY

template <Double V>
ACCY_FN V gelu(V x) {
  return at_least(x, kVanishing) * (transcendental::erfc(x * -0.7071067811865476) * 0.5);
}

#endif

template <Double V>
ACCY_FN V sigmoid(V x) {
  const V small = transcendental::exp(-magnitude(x));
  return select(x < 0.0, small, splat<V>(1)) / (small + 1.0);
}

template <Double V>
ACCY_FN V silu(V x) {
  return at_least(x, kVanishing) * sigmoid(x);
}

template <Double V>
ACCY_FN V gelu_tanh(V x) {
  return at_least(x, kVanishing) * sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x));
}

}  // namespace transcendental

namespace fn {
using transcendental::erf, transcendental::exp, transcendental::log, transcendental::tanh;
using transcendental::gelu, transcendental::gelu_tanh, transcendental::sigmoid,
    transcendental::silu;
}  // namespace fn
