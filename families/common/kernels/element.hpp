// Casts and arithmetic on elements, under the numerical contract. V is a scalar or, on the CPU, a
// Vec. The same code serves both, and every device, so that they cannot disagree.
#pragma once

// What arithmetic on a stored type is done in.
template <class T>
using Math = If<kIsHalf<T>, f32, If<kSame<T, boolean>, u8, T>>;

// What a vector holds a stored type as: its bits, if it has no arithmetic of its own.
template <class T>
using Raw = If<kSame<T, Math<T>>, T, Unsigned<sizeof(T)>>;

template <class V>
struct LanesOf {
  static constexpr int kCount = 1;
  static constexpr bool kVector = false;
  using Lane = V;
  template <class U>
  using With = U;
};
#ifndef __CUDA_ARCH__
template <class T, int N>
struct LanesOf<Vec<T, N>> {
  static constexpr int kCount = N;
  static constexpr bool kVector = true;
  using Lane = T;
  template <class U>
  using With = VecOf<U, N>;
};
#endif
template <class V>
struct LanesOf<Complex<V>> : LanesOf<V> {
  using Lane = Complex<typename LanesOf<V>::Lane>;
};

template <class V>
using Lane = typename LanesOf<V>::Lane;
// As many lanes of U as V has.
template <class U, class V>
using Like = typename LanesOf<V>::template With<U>;

template <class T>
constexpr T kHighest = T(~0ULL >> (64 - 8 * sizeof(T) + kIsSignedInteger<T>));
template <class T>
constexpr T kLowest = T(~kHighest<T>);

// These take real values too.
template <class V>
ACCY_FN PartOf<V> real_part(V value) {
  if constexpr (kIsComplex<V>) {
    return value.re;
  } else {
    return value;
  }
}
template <class V>
ACCY_FN PartOf<V> imag_part(V value) {
  if constexpr (kIsComplex<V>) {
    return value.im;
  } else {
    return V{};
  }
}

template <class V, class T>
ACCY_FN V splat(T value) {
  if constexpr (kIsComplex<V>) {
    return {splat<PartOf<V>>(real_part(value)), splat<PartOf<V>>(imag_part(value))};
  } else {
    return V(Lane<V>(value));
  }
}

// A 64-bit integer as an f64 that rounds to fewer bits as the integer itself would: the bits that
// do not fit set the last one that does.
template <class V>
ACCY_FN Like<f64, V> to_odd_f64(V value);

// C's conversion of each lane.
template <class To, class V>
ACCY_FN Like<To, V> convert(V value) {
  if constexpr (kIsComplex<To>) {
    return {convert<PartOf<To>>(real_part(value)), convert<PartOf<To>>(imag_part(value))};
#ifdef __aarch64__
  } else if constexpr (kSame<To, f32> && sizeof(Lane<V>) == 8 && !kIsFloating<Lane<V>>) {
    // Left to itself, LLVM 19 rounds these twice, in any loop that it vectorises too.
    return convert<f32>(to_odd_f64(value));
#endif
#ifndef __CUDA_ARCH__
  } else if constexpr (LanesOf<V>::kVector) {
    return __builtin_convertvector(value, Like<To, V>);
#endif
  } else {
    return To(value);
  }
}

// Lane by lane. `condition` is the result of a comparison, of lanes of any size.
template <class Condition, class V>
ACCY_FN V select(Condition condition, V then, V otherwise) {
  if constexpr (LanesOf<Condition>::kVector) {
    return convert<Signed<sizeof(Lane<V>)>>(condition) ? then : otherwise;
  } else {
    return condition ? then : otherwise;
  }
}

template <class V>
ACCY_FN Like<f64, V> to_odd_f64(V value) {
  using T = Lane<V>;
  const auto wide = value >> 53 != T(0) && value >> 53 != T(-1);
  const auto lossy = wide && (value & T(0x7ff)) != T(0);
  return convert<f64>(select(lossy, (value & ~T(0x7ff)) | T(0x800), value));
}

// Whether a comparison holds in any lane.
template <class Condition>
ACCY_FN bool any_lane(Condition condition) {
#ifndef __CUDA_ARCH__
  if constexpr (LanesOf<Condition>::kVector) {
    return __builtin_reduce_or(condition) != 0;
  } else
#endif
    return condition;
}

namespace casts {

template <class V>
ACCY_FN Like<f32, V> from_f16(V bits) {
#if defined(__CUDA_ARCH__)
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#elif defined(__F16C__) || defined(__aarch64__)
  return convert<f32>(bit_cast<Like<_Float16, V>>(bits));
#else
  using Bits = Like<u32, V>;
  using Real = Like<f32, V>;
  const Bits wide = convert<u32>(bits);
  const Bits shifted = (wide & 0x7fffU) << 13;
  const Bits finite = bit_cast<Bits>(bit_cast<Real>(shifted) * 0x1p112F);
  const Bits magnitude = select(shifted >= 0x0f800000U, shifted | 0x7f800000U, finite);
  return bit_cast<Real>(magnitude | (wide & 0x8000U) << 16);
#endif
}

template <class V>
ACCY_FN Like<u16, V> to_f16(V value) {
#if defined(__CUDA_ARCH__)
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#elif defined(__F16C__) || defined(__aarch64__)
  return bit_cast<Like<u16, V>>(convert<_Float16>(value));
#else
  using Bits = Like<u32, V>;
  const Bits magnitude = bit_cast<Bits>(value) & 0x7fffffffU;
  // The last place of 0.5 is that of a subnormal f16, so the addition does the rounding.
  const Bits subnormal = bit_cast<Bits>(bit_cast<V>(magnitude) + 0.5F) - 0x3f000000U;
  const Bits normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
  Bits bits = select(magnitude < (113U << 23), subnormal, normal);
  bits = select(magnitude >= (143U << 23), splat<Bits>(0x7c00), bits);
  bits = select(value != value, splat<Bits>(0x7e00), bits);
  return convert<u16>(bits | (bit_cast<Bits>(value) >> 16 & 0x8000U));
#endif
}

template <class V>
ACCY_FN Like<u16, V> to_bf16(V value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const auto bits = bit_cast<Like<u32, V>>(value);
  const auto rounded = bits + 0x7fffU + (bits >> 16 & 1U);
  return convert<u16>(select(value != value, bits | 0x400000U, rounded) >> 16);
#endif
}

// An f32 that rounds to 16 bits as `value` itself would: an inexact step ends on the neighbour
// whose last bit is set, which is never a tie.
template <class V>
ACCY_FN Like<f32, V> to_odd_f32(V value) {
  using T = Lane<V>;
  if constexpr (sizeof(T) <= 2 || kSame<T, f32>) {
    return convert<f32>(value);
  } else if constexpr (kSame<T, f64>) {
    using Bits = Like<u32, V>;
    const auto nearest = convert<f32>(value);
    const V back = convert<f64>(nearest);
    const Bits bits = bit_cast<Bits>(nearest);
    const auto overshot = (value > 0.0 && back > value) || (value < 0.0 && back < value);
    const Bits truncated = select(overshot, bits - 1U, bits);
    return bit_cast<Like<f32, V>>(select(back != value, truncated | 1U, bits));
  } else if constexpr (sizeof(T) == 4) {
    return to_odd_f32(convert<f64>(value));
  } else {
    return to_odd_f32(to_odd_f64(value));
  }
}

template <class To, class V>
ACCY_FN Like<To, V> saturate(V value) {
  using Real = Lane<V>;
  constexpr Real kLow = Real(kLowest<To>);
  constexpr Real kBeyond = Real(kHighest<To> / 2 + 1) * 2;
  const V raised = select(value < kLow, splat<V>(kLow), value);
  const V inside = select(raised < kBeyond, raised, splat<V>(0));
  return select(value >= kBeyond, splat<Like<To, V>>(kHighest<To>), convert<To>(inside));
}

// The casts below take whatever is not floating for an integer, so they must meet no other struct.
template <class T>
constexpr bool kIsReal = !__is_class(T) || kIsHalf<T> || kSame<T, boolean>;

// From lanes of Raw<From> to lanes of Raw<To>.
template <class To, class From, class V>
ACCY_FN Like<Raw<To>, V> between(V value) {
  static_assert(kSame<To, From> || (kIsReal<PartOf<To>> && kIsReal<PartOf<From>>),
                "this type has no casts");
  static_assert(kIsComplex<To> || !kIsComplex<From>, "this cast would lose the imaginary part");
  if constexpr (kSame<To, From>) {
    return value;
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return convert<To>(value);
  } else if constexpr (kIsComplex<To>) {
    return convert<To>(between<PartOf<To>, From>(value));
  } else if constexpr (kSame<From, f16>) {
    return between<To, f32>(from_f16(value));
  } else if constexpr (kSame<From, bf16>) {
    return between<To, f32>(bit_cast<Like<f32, V>>(convert<u32>(value) << 16));
  } else if constexpr (kSame<From, boolean>) {
    return between<To, u8>(between<boolean, u8>(value));
  } else if constexpr (kSame<To, boolean>) {
    return select(value != splat<V>(0), splat<Like<u8, V>>(1), splat<Like<u8, V>>(0));
  } else if constexpr (kSame<To, f16>) {
    return to_f16(to_odd_f32(value));
  } else if constexpr (kSame<To, bf16>) {
    return to_bf16(to_odd_f32(value));
  } else if constexpr (kIsFloating<From> && !kIsFloating<To>) {
    return saturate<To>(value);
  } else {
    return convert<To>(value);
  }
}

}  // namespace casts

// Integers wrap, floats round once to nearest, a float saturates to an integer with NaN as 0, and
// `boolean` is "not zero". A Vec gives a Vec of Raw<To>.
template <class To, class V>
ACCY_FN auto cast(V value) {
  if constexpr (LanesOf<V>::kVector) {
    return casts::between<To, Lane<V>>(value);
  } else {
    return bit_cast<To>(casts::between<To, V>(bit_cast<Raw<V>>(value)));
  }
}

#ifndef __CUDA_ARCH__
// N stored elements of any type and alignment, as a vector of another type; and back.
template <class Acc, int N, class T>
ACCY_FN VecOf<Raw<Acc>, N> load_as(const T* from) {
  return casts::between<Acc, T>(load<N>(reinterpret_cast<const Raw<T>*>(from)));
}
template <class T, class V>
ACCY_FN void store_as(T* to, V vector) {
  store(reinterpret_cast<Raw<T>*>(to), cast<T>(vector));
}
#endif

namespace op {

// Floats as they are, and integers as unsigned ones that C does not promote to int.
template <class V>
ACCY_FN auto wrapping(V value) {
  if constexpr (kIsFloating<PartOf<Lane<V>>>) {
    return value;
  } else if constexpr (LanesOf<V>::kVector) {
    return convert<Unsigned<sizeof(Lane<V>)>>(value);
  } else {
    return If < sizeof(V) == 8, u64, u32 > (value);
  }
}

template <class V>
ACCY_FN V add(V a, V b) {
  return convert<Lane<V>>(wrapping(a) + wrapping(b));
}
template <class V>
ACCY_FN V sub(V a, V b) {
  return convert<Lane<V>>(wrapping(a) - wrapping(b));
}
template <class V>
ACCY_FN V mul(V a, V b) {
  return convert<Lane<V>>(wrapping(a) * wrapping(b));
}

// The first NaN wins, and of -0 and +0 the later, so that both are associative bit for bit.
template <class V>
ACCY_FN V min(V a, V b) {
  const V least = select(a < b, a, b);
  if constexpr (kIsFloating<Lane<V>>) return select(a != a, a, least);
  return least;
}
template <class V>
ACCY_FN V max(V a, V b) {
  const V greatest = select(a > b, a, b);
  if constexpr (kIsFloating<Lane<V>>) return select(a != a, a, greatest);
  return greatest;
}

}  // namespace op
