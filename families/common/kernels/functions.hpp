// The operators and functions of expressions, as Expression prints them. Each takes and gives
// scalars or CPU vectors of one type, and is defined for every value. periodic.hpp, power.hpp
// and transcendental_f64.hpp have more, for the expressions that need them.
#pragma once

#include "families/common/kernels/element.hpp"
#include "families/common/kernels/transcendental.hpp"

// For an expression too long to repeat at each use.
#ifdef __CUDA_ARCH__
#define ACCY_OUTLINED_FN __device__ __noinline__
#else
#define ACCY_OUTLINED_FN [[gnu::noinline]] static
#endif

namespace fn {

// A literal is printed as its bits, which are exact.
template <class V>
ACCY_FN V literal(u64 bits) {
  return splat<V>(bit_cast<Lane<V>>(Unsigned<sizeof(Lane<V>)>(bits)));
}

// A cast, to the lanes in which its result is computed with.
template <class To, class V>
ACCY_FN Like<Math<To>, V> to(V x) {
  const auto stored = casts::between<To, Lane<V>>(x);
  if constexpr (kIsHalf<To>) {
    return casts::between<f32, To>(stored);
  } else {
    return stored;
  }
}

// Each of the user's operators rounds by itself. A compiler that fused them would give other
// results on other devices. Clang fuses only within one C++ expression; NVRTC must be told.
using op::add, op::sub, op::mul;
#ifdef __CUDA_ARCH__
ACCY_FN f32 add(f32 a, f32 b) { return __fadd_rn(a, b); }
ACCY_FN f64 add(f64 a, f64 b) { return __dadd_rn(a, b); }
ACCY_FN f32 sub(f32 a, f32 b) { return __fsub_rn(a, b); }
ACCY_FN f64 sub(f64 a, f64 b) { return __dsub_rn(a, b); }
ACCY_FN f32 mul(f32 a, f32 b) { return __fmul_rn(a, b); }
ACCY_FN f64 mul(f64 a, f64 b) { return __dmul_rn(a, b); }
ACCY_FN f32 sqrt(f32 x) { return __fsqrt_rn(x); }
ACCY_FN f64 sqrt(f64 x) { return __dsqrt_rn(x); }
#else
template <class V>
ACCY_FN V sqrt(V x) {
  return __builtin_elementwise_sqrt(x);
}
#endif

template <class V>
ACCY_FN V negate(V x) {
  return convert<Lane<V>>(-op::wrapping(x));
}

// The divisors that could trap are 0 and, under the lowest signed number, -1.
template <class V>
ACCY_FN V harmless_divisor(V b) {
  const V nonzero = select(b == splat<V>(0), splat<V>(1), b);
  if constexpr (kIsSignedInteger<Lane<V>>) return select(b == splat<V>(-1), splat<V>(1), nonzero);
  return nonzero;
}

template <class V>
ACCY_FN V div(V a, V b) {
  if constexpr (kIsFloating<Lane<V>>) {
    return a / b;
  } else {
    V quotient = a / harmless_divisor(b);
    if constexpr (kIsSignedInteger<Lane<V>>) {
      quotient = select(b == splat<V>(-1), negate(a), quotient);
    }
    return select(b == splat<V>(0), splat<V>(0), quotient);
  }
}
template <class V>
ACCY_FN V rem(V a, V b) {
  return a % harmless_divisor(b);
}

template <class V>
ACCY_FN V shift_count(V count) {
  return count & splat<V>(8 * sizeof(Lane<V>) - 1);
}
template <class V>
ACCY_FN V shift_left(V a, V b) {
  return convert<Lane<V>>(op::wrapping(a) << op::wrapping(shift_count(b)));
}
template <class V>
ACCY_FN V shift_right(V a, V b) {
  return a >> shift_count(b);
}

template <class V>
ACCY_FN V bit_not(V x) {
  return ~x;
}

// 1 or 0.
template <class V, class Condition>
ACCY_FN V truth(Condition condition) {
  return select(condition, splat<V>(1), splat<V>(0));
}

#define ACCY_BINARY(name, result) \
  template <class V>              \
  ACCY_FN V name(V a, V b) {      \
    return result;                \
  }
ACCY_BINARY(bit_and, (a & b))
ACCY_BINARY(bit_or, (a | b))
ACCY_BINARY(bit_xor, (a ^ b))
ACCY_BINARY(less, truth<V>(a < b))
ACCY_BINARY(less_equal, truth<V>(a <= b))
ACCY_BINARY(greater, truth<V>(a > b))
ACCY_BINARY(greater_equal, truth<V>(a >= b))
ACCY_BINARY(equal, truth<V>(a == b))
ACCY_BINARY(not_equal, truth<V>(a != b))
ACCY_BINARY(logical_and, truth<V>(a != splat<V>(0) && b != splat<V>(0)))
ACCY_BINARY(logical_or, truth<V>(a != splat<V>(0) || b != splat<V>(0)))
#undef ACCY_BINARY

template <class V>
ACCY_FN V logical_not(V x) {
  return truth<V>(x == splat<V>(0));
}
template <class V>
ACCY_FN V nonzero(V x) {
  return truth<V>(x != splat<V>(0));
}
template <class V>
ACCY_FN V isnan(V x) {
  return truth<V>(x != x);
}
template <class Condition, class V>
ACCY_FN V choose(Condition condition, V then, V otherwise) {
  return select(condition != splat<Condition>(0), then, otherwise);
}

template <class V>
ACCY_FN V abs(V x) {
  if constexpr (kIsFloating<Lane<V>>) {
    return transcendental::magnitude(x);
  } else {
    return op::max(x, kIsSignedInteger<Lane<V>> ? negate(x) : x);
  }
}
template <class V>
ACCY_FN V relu(V x) {
  return op::max(x, splat<V>(0));
}

// Integers are not rounded, so these and the rest take floats.
template <class V>
ACCY_FN V floor(V x) {
  return transcendental::integer_below(x);
}
template <class V>
ACCY_FN V ceil(V x) {
  return -transcendental::integer_below(-x);
}
template <class V>
ACCY_FN V rint(V x) {
  return transcendental::nearest_integer(x);
}
template <class V>
ACCY_FN V rsqrt(V x) {
  return splat<V>(1) / fn::sqrt(x);
}

using op::min, op::max;
using transcendental::erf, transcendental::exp, transcendental::log, transcendental::tanh;
using transcendental::gelu, transcendental::gelu_tanh, transcendental::sigmoid,
    transcendental::silu;

}  // namespace fn
