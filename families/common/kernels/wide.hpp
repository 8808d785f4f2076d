// Signed integers of 128 bits, in which expressions compare and add 64-bit integers exactly. Each
// is two words of scalars or CPU vectors. Where only the low word is used, the compiler drops the
// work on the high one. The operators mean what those of functions.hpp do for an i64.
#pragma once

#include "families/common/kernels/functions.hpp"

namespace wide {

// V has lanes of u64.
template <class V>
struct Integer {
  V high, low;
};

// All ones in a word whose top bit is set.
template <class V>
ACCY_FN V sign_of(V word) {
  return bit_cast<V>(bit_cast<Like<i64, V>>(word) >> 63);
}

template <class V>
ACCY_FN Integer<Like<u64, V>> from(V value) {
  const auto low = convert<u64>(value);
  return {kIsSignedInteger<Lane<V>> ? sign_of(low) : splat<Like<u64, V>>(0), low};
}

// For an x within +-2^83, rounded once. Its parts above and below 2^32 are put in the fractions of
// two floats, as AVX2 has no conversion of 64-bit lanes.
template <class V>
ACCY_FN Like<f64, V> to_f64(Integer<V> x) {
  using Real = Like<f64, V>;
  const Real above = bit_cast<Real>((x.high << 32 | x.low >> 32) + bit_cast<u64>(0x1.8p84));
  const Real below = bit_cast<Real>((x.low & 0xffffffffULL) | bit_cast<u64>(0x1p52));
  return (above - (0x1.8p84 + 0x1p52)) + below;
}

template <class To, class V>
ACCY_FN auto to(Integer<V> x) {
  if constexpr (kIsFloating<To>) {
    return fn::to<To>(to_f64(x));
  } else {
    return fn::to<To>(kSame<To, boolean> ? x.high | x.low : x.low);
  }
}

template <class Condition, class V>
ACCY_FN Integer<V> pick(Condition condition, Integer<V> then, Integer<V> otherwise) {
  return {select(condition, then.high, otherwise.high), select(condition, then.low, otherwise.low)};
}
template <class Condition, class V>
ACCY_FN Integer<V> choose(Condition condition, Integer<V> then, Integer<V> otherwise) {
  return pick(condition != splat<Condition>(0), then, otherwise);
}

template <class V>
ACCY_FN auto operator==(Integer<V> a, Integer<V> b) {
  return a.high == b.high && a.low == b.low;
}
template <class V>
ACCY_FN auto operator<(Integer<V> a, Integer<V> b) {
  return bit_cast<Like<i64, V>>(a.high) < bit_cast<Like<i64, V>>(b.high) ||
         (a.high == b.high && a.low < b.low);
}

template <class V>
ACCY_FN Integer<V> negate(Integer<V> x) {
  return {fn::truth<V>(x.low == 0ULL) + ~x.high, 0ULL - x.low};
}
template <class V>
ACCY_FN Integer<V> bit_not(Integer<V> x) {
  return {~x.high, ~x.low};
}
template <class V>
ACCY_FN Integer<V> abs(Integer<V> x) {
  return choose(sign_of(x.high), negate(x), x);
}
template <class V>
ACCY_FN Integer<V> relu(Integer<V> x) {
  return choose(sign_of(x.high), Integer<V>{}, x);
}

// The high word of the product of two unsigned words.
template <class V>
ACCY_FN V product_high(V a, V b) {
  constexpr u64 kHalf = 0xffffffff;
  const V first = (a >> 32) * (b & kHalf) + ((a & kHalf) * (b & kHalf) >> 32);
  const V second = (a & kHalf) * (b >> 32) + (first & kHalf);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

#define ACCY_BINARY(name, ...)                          \
  template <class V>                                    \
  ACCY_FN Integer<V> name(Integer<V> a, Integer<V> b) { \
    return __VA_ARGS__;                                 \
  }
ACCY_BINARY(add, {a.high + b.high + fn::truth<V>(a.low + b.low < a.low), a.low + b.low})
ACCY_BINARY(sub, {a.high - b.high - fn::truth<V>(a.low < b.low), a.low - b.low})
ACCY_BINARY(mul,
            {product_high(a.low, b.low) + (a.high * b.low) + (a.low * b.high), (a.low * b.low)})
ACCY_BINARY(bit_and, {(a.high & b.high), (a.low & b.low)})
ACCY_BINARY(bit_or, {a.high | b.high, a.low | b.low})
ACCY_BINARY(bit_xor, {a.high ^ b.high, a.low ^ b.low})
ACCY_BINARY(less, from(fn::truth<V>(a < b)))
ACCY_BINARY(less_equal, from(fn::truth<V>(!(b < a))))
ACCY_BINARY(greater, from(fn::truth<V>(b < a)))
ACCY_BINARY(greater_equal, from(fn::truth<V>(!(a < b))))
ACCY_BINARY(equal, from(fn::truth<V>(a == b)))
ACCY_BINARY(not_equal, from(fn::truth<V>(!(a == b))))
ACCY_BINARY(min, pick(a < b, a, b))
ACCY_BINARY(max, pick(a < b, b, a))
#undef ACCY_BINARY

// The bits that cross between the words move in two steps, as a count of 64 is undefined.
template <class V>
ACCY_FN Integer<V> shift_left(Integer<V> a, Integer<V> b) {
  const V count = fn::shift_count(b.low);
  return {a.high << count | a.low >> 1 >> (63ULL - count), a.low << count};
}
template <class V>
ACCY_FN Integer<V> shift_right(Integer<V> a, Integer<V> b) {
  const V count = fn::shift_count(b.low);
  const V sign = sign_of(a.high);
  return {((a.high ^ sign) >> count) ^ sign, a.low >> count | a.high << 1 << (63ULL - count)};
}

template <class V>
struct Division {
  Integer<V> quotient{}, remainder{};

  // Of the magnitudes. Both are 0 for a divisor of 0.
  ACCY_FN Division(Integer<V> dividend, Integer<V> divisor) {
    const Integer<V> a = wide::abs(dividend);
    const Integer<V> b = wide::abs(divisor);
    if (!any_lane((a.high | b.high) != 0ULL)) {
      quotient.low = fn::div(a.low, b.low);
      remainder.low = fn::rem(a.low, b.low);
      return;
    }
    // Long division, with the dividend's bits leaving `quotient` as its own enter.
    const Integer<V> one = from(splat<V>(1));
    quotient = pick(b == Integer<V>{}, b, a);
#pragma unroll 1
    for (int bit = 0; bit < 128; ++bit) {
      remainder = bit_or(shift_left(remainder, one), from(quotient.high >> 63));
      const auto fits = !(remainder < b) && !(b == Integer<V>{});
      remainder = pick(fits, sub(remainder, b), remainder);
      quotient = bit_or(shift_left(quotient, one), from(fn::truth<V>(fits)));
    }
  }
};

template <class V>
ACCY_FN Integer<V> div(Integer<V> a, Integer<V> b) {
  const Integer<V> size = Division<V>(a, b).quotient;
  return choose(sign_of(a.high ^ b.high), negate(size), size);
}
template <class V>
ACCY_FN Integer<V> rem(Integer<V> a, Integer<V> b) {
  const Integer<V> size = Division<V>(a, b).remainder;
  return choose(sign_of(a.high), negate(size), size);
}

}  // namespace wide
