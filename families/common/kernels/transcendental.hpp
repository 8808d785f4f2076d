// exp, log, tanh, erf and the activations made of them, in f32. transcendental_f64.hpp has f64's.
//
// They are branch-free polynomials, so that CPU vectors need no calls. Each is a minimax fit of the
// relative error on the range that its comment gives. Results are within a few units in the last
// place, down through the subnormals. CUDA takes its reciprocals, and gelu's power of two, from the
// special function unit.
#pragma once

#include "families/common/kernels/element.hpp"

namespace transcendental {

#if defined(__CUDA_ARCH__)
#define ACCY_LIBM(name) ::name
#else
#define ACCY_LIBM(name) __builtin_##name
#endif

#if defined(__CUDA_ARCH__) || defined(__FMA__) || defined(__aarch64__)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

// a * b + c, rounded once where that is free.
template <class V, class B, class C>
ACCY_FN V mul_add(V a, B b, C c) {
#ifdef __CUDA_ARCH__
  return fma(a, V(b), V(c));
#else
  if constexpr (kHasFma) return __builtin_elementwise_fma(a, V(b), V(c));
  return a * b + c;
#endif
}

// a * b + c with an exact product, to recover what an earlier step rounded away.
template <class V>
ACCY_FN V residual(V a, V b, V c) {
  if constexpr (kHasFma) return mul_add(a, b, c);
  return convert<f32>(convert<f64>(a) * convert<f64>(b) + convert<f64>(c));
}

// The constant term comes first.
template <class V, class... Higher>
ACCY_FN V polynomial(V x, Lane<V> lowest, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return splat<V>(lowest);
  } else {
    return mul_add(polynomial(x, higher...), x, lowest);
  }
}

template <class V>
using BitsOf = Like<Unsigned<sizeof(Lane<V>)>, V>;

template <class V>
ACCY_FN V magnitude(V x) {
  return bit_cast<V>(bit_cast<BitsOf<V>>(x) & kHighest<Lane<BitsOf<V>>> / 2);
}

// `size` must have no sign of its own.
template <class V>
ACCY_FN V with_sign(V size, V sign) {
  constexpr auto kSignBit = ~(kHighest<Lane<BitsOf<V>>> / 2);
  return bit_cast<V>(bit_cast<BitsOf<V>>(size) | (bit_cast<BitsOf<V>>(sign) & kSignBit));
}

template <class V>
ACCY_FN V infinity() {
  return splat<V>(bit_cast<f32>(0x7f800000U));
}
template <class V>
ACCY_FN V not_a_number() {
  return splat<V>(bit_cast<f32>(0x7fc00000U));
}

// Ties go to the even one.
template <class V>
ACCY_FN V nearest_integer(V x) {
#ifdef __CUDA_ARCH__
  return ::rint(x);
#else
  return __builtin_elementwise_rint(x);
#endif
}
template <class V>
ACCY_FN V integer_below(V x) {
#ifdef __CUDA_ARCH__
  return ::floor(x);
#else
  return __builtin_elementwise_floor(x);
#endif
}

// NaN passes through.
template <class V>
ACCY_FN V at_most(V x, Lane<V> limit) {
  return select(x > limit, splat<V>(limit), x);
}
template <class V>
ACCY_FN V at_least(V x, Lane<V> limit) {
  return select(x < limit, splat<V>(limit), x);
}

#if __CUDA_ARCH__ >= 800
ACCY_FN f32 at_most(f32 x, f32 limit) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(limit));
  return x;
}
ACCY_FN f32 at_least(f32 x, f32 limit) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(limit));
  return x;
}
#endif

// a / b, for a `b` from 1 to 2^100.
template <bool Finite = true, class V>
ACCY_FN V quotient(V a, V b) {
#ifdef __CUDA_ARCH__
  // A division would branch to a subroutine for the other divisors. Newton's step squares the
  // estimate's error, which leaves nothing of it. fminf drops the NaN that an infinite `a` makes.
  f32 reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b));
  const f32 estimate = __fmul_rn(a, reciprocal);
  const f32 excess = fma(b, estimate, -a);
  return fma(Finite ? -excess : -fminf(excess, 0x1p127F), reciprocal, estimate);
#else
  return a / b;
#endif
}

// ln 2 in two parts. The first is short enough for exact products with any exponent.
constexpr f32 kLn2High = 0.693359375F;
constexpr f32 kLn2Low = -2.1219444e-4F;

// e^(high + low) for a sum within +-170. The power of two is kept in halves, so that a result in
// the subnormals, or one that a factor brings back from them, is rounded once.
template <class V>
struct Exponential {
  V excess;  // of near_one over 1, with the digits that it would lose there
  V near_one, first_half, second_half;

  ACCY_FN Exponential(V high, V low) {
    // Adding this rounds to an integer, and leaves it in the last bits with two exponents' bias.
    constexpr f32 kShifter = 0x1.8p23F + 254;
    const V shifted = mul_add(high + low, 1.44269504F, kShifter);
    const V n = shifted - kShifter;
    const V r = mul_add(n, -kLn2High, high) + mul_add(n, -kLn2Low, low);  // within +-0.35
    const V tail =
        polynomial(r, 0.49999994F, 0.16666517F, 0.04166828F, 0.008369248F, 1.3820786e-3F);
    excess = mul_add(r * r, tail, r);
    near_one = excess + 1.0F;
    const BitsOf<V> bits = bit_cast<BitsOf<V>>(shifted);
    first_half = bit_cast<V>(bits >> 1 << 23);
    second_half = bit_cast<V>((bits - (bits >> 1)) << 23);
  }
  ACCY_FN explicit Exponential(V x) : Exponential(x, splat<V>(-0.0F)) {}

  ACCY_FN V times(V factor) const { return factor * near_one * first_half * second_half; }
  ACCY_FN V value() const { return near_one * first_half * second_half; }
};

// factor * e^(-t * t / 2), for t in [0, 15].
template <class V>
ACCY_FN V gaussian(V t, V factor) {
#ifdef __CUDA_ARCH__
  // 2^(n + f), with 2^64 lent to the first so that it is a normal number. The PTX ISA allows ex2 an
  // error of 2 units in its last place, which can be 4 in the product's.
  constexpr f32 kSlopeHigh = -0.7213475F;  // -1 / (2 ln 2)
  constexpr f32 kSlopeLow = -9.629815e-9F;
  constexpr f32 kShifter = 0x1.8p23F + 127 + 64;
  const f32 square = __fmul_rn(t, t);
  const f32 shifted = fma(square, kSlopeHigh, kShifter);
  f32 power = fma(square, kSlopeHigh, kShifter - shifted);
  power = fma(fma(t, t, -square), kSlopeHigh, fma(square, kSlopeLow, power));
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return factor * power * bit_cast<f32>(bit_cast<u32>(shifted) << 23) * 0x1p-64F;
#else
  const V half = t * -0.5F;
  const V high = half * t;
  return Exponential<V>(high, residual(half, t, -high)).times(factor);
#endif
}

// factor * P(a standard normal > t), for t in [0, 15].
template <class V>
ACCY_FN V normal_tail(V t, V factor) {
  const V u = quotient(splat<V>(3), t + 3.0F);
  const V scaled = polynomial(u, 0.13296929F, 0.13325791F, 0.1153774F, 0.10454994F, -4.3642125e-3F,
                              0.11918219F, -0.14127925F, 0.024769247F, 0.024838494F, -0.009301014F);
  return gaussian(t, factor * u * scaled);
}

// factor / (1 + e^-x), given e^-|x|.
template <class Condition, class V>
ACCY_FN V logistic(Condition negative, const Exponential<V>& small, V factor) {
  return quotient<false>(select(negative, small.times(factor), factor), small.value() + 1.0F);
}

template <class Function, class V, class... More>
ACCY_FN V each_lane(Function function, V x, More... more) {
  if constexpr (LanesOf<V>::kVector) {
    for (int i = 0; i < LanesOf<V>::kCount; ++i) x[i] = function(x[i], more[i]...);
    return x;
  } else {
    return function(x, more...);
  }
}

template <class V>
concept Single = kSame<Lane<V>, f32>;
template <class V>
concept Double = kSame<Lane<V>, f64>;

// `result` in the lanes that are `usual`, and the platform's function in the rest, which are rare.
// What makes `result` may count on FMA.
template <class Condition, Double V, class Function, class... Arguments>
ACCY_FN V or_library(Condition usual, V result, Function function, Arguments... arguments) {
  if constexpr (!kHasFma) return each_lane(function, arguments...);
  return any_lane(!usual) ? select(usual, result, each_lane(function, arguments...)) : result;
}

template <Single V>
ACCY_FN V exp(V x) {
  return Exponential<V>(at_most(at_least(x, -105.0F), 89.0F)).value();
}

template <Single V>
ACCY_FN V log(V x) {
  using Ints = Like<i32, V>;
  constexpr u32 kRootHalf = 0x3f3504f3;
  const auto subnormal = x < 0x1p-126F;
  // x = 2^e * (1 + f), with f in [-0.293, 0.415].
  const BitsOf<V> offset = bit_cast<BitsOf<V>>(select(subnormal, x * 0x1p23F, x)) - kRootHalf;
  const V e =
      convert<f32>(bit_cast<Ints>(offset) >> 23) - select(subnormal, splat<V>(23), splat<V>(0));
  const V f = bit_cast<V>((offset & 0x7fffffU) + kRootHalf) - 1.0F;
  const V tail = polynomial(f, -0.5F, 0.3333333F, -0.25000823F, 0.2000125F, -0.16623317F,
                            0.14201263F, -0.13160148F, 0.12764892F, -0.07638549F);
  const V result = mul_add(e, kLn2High, mul_add(f * f, tail, e * kLn2Low) + f);
  const V undefined = select(x == 0.0F, -infinity<V>(), not_a_number<V>());
  return select(x > 0.0F, select(x == infinity<V>(), x, result), undefined);
}

template <Single V>
ACCY_FN V tanh(V x) {
  const V t = at_most(magnitude(x), 10.0F);
  const V s = t * t;  // up to 0.39
  const V odd = polynomial(s, -0.33333284F, 0.13331488F, -0.053743415F, 0.02065084F, -5.717803e-3F);
  const V far = 1.0F - quotient(splat<V>(2), Exponential<V>(t + t).value() + 1.0F);
  return with_sign(magnitude(select(t < 0.625F, mul_add(odd * s, t, t), far)), x);
}

template <Single V>
ACCY_FN V erf(V x) {
  const V t = at_most(magnitude(x), 5.0F);
  const V odd = polynomial(t * t, 0.12837917F, -0.3761263F, 0.11283618F, -0.026855126F,
                           0.005190734F, -8.0307614e-4F, 7.920368e-5F);  // t * t up to 1
  const V far = 1.0F - normal_tail(t * 1.41421356F, splat<V>(2));
  return with_sign(magnitude(select(t < 1.0F, mul_add(odd, t, t), far)), x);
}

template <Single V>
ACCY_FN V sigmoid(V x) {
  return logistic(x < 0.0F, Exponential<V>(at_least(-magnitude(x), -120.0F)), splat<V>(1));
}

template <Single V>
ACCY_FN V silu(V x) {
  const V bounded = at_least(x, -120.0F);
  return logistic(x < 0.0F, Exponential<V>(at_least(-magnitude(x), -120.0F)), bounded);
}

template <Single V>
ACCY_FN V gelu(V x) {
  const V t = at_most(magnitude(x), 15.0F);
  return select(x < 0.0F, splat<V>(-0.0F), x) - normal_tail(t, t);
}

// x * sigmoid(x * (c1 + c3 * x^2)). The tail magnifies the argument's rounding a hundredfold, so it
// is carried in two parts.
template <Single V>
ACCY_FN V gelu_tanh(V x) {
  const V c1 = splat<V>(1.59375F);
  const V c3 = splat<V>(0.071354814F);
  const V bounded = at_least(x, -11.5F);
  const V t = at_most(bounded, 11.5F);
  const V square = t * t;
  const V slope = mul_add(c3, square, c1);
  const V lost = mul_add(c3, residual(t, t, -square), residual(c3, square, c1 - slope));
  const V slope_low = polynomial(square, 2.0191216e-3F, 2.3988324e-9F) + lost;
  const V high = t * slope;
  const V low = mul_add(t, slope_low, residual(t, slope, -high));
  const auto negative = high < 0.0F;
  return logistic(negative, Exponential<V>(-magnitude(high), select(negative, low, -low)), bounded);
}

}  // namespace transcendental
