// What kernels have on every device.
#pragma once

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
using Index = i64;

// Storage only: arithmetic is done in f32, or in u8 holding 0 or 1.
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
struct boolean {
  u8 bits;
};

// V is f32 or f64 or, on the CPU, a vector of those. complex.hpp has its arithmetic.
template <class V>
struct Complex {
  V re;
  V im;

  ACCY_FN auto operator[](int lane) const {
    return Complex<decltype(re[lane] + 0)>{re[lane], im[lane]};
  }
};
using c64 = Complex<f32>;
using c128 = Complex<f64>;

template <class T>
struct PartsOf {
  using Type = T;
};
template <class V>
struct PartsOf<Complex<V>> {
  using Type = V;
};
// The type of a complex type's parts, or any other type itself.
template <class T>
using PartOf = typename PartsOf<T>::Type;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class T>
constexpr bool kIsHalf = kSame<T, f16> || kSame<T, bf16>;
template <class T>
constexpr bool kIsFloating = kIsHalf<T> || kSame<T, f32> || kSame<T, f64>;
template <class T>
constexpr bool kIsComplex = !kSame<T, PartOf<T>>;
template <class T>
constexpr bool kIsSignedInteger = kSame<T, i8> || kSame<T, i16> || kSame<T, i32> || kSame<T, i64>;

template <bool Condition, class Then, class Else>
struct Choose {
  using Type = Then;
};
template <class Then, class Else>
struct Choose<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using If = typename Choose<Condition, Then, Else>::Type;

// The integers of that size, or void if there is none.
template <int Bytes>
using Unsigned =
    If<Bytes == 1, u8, If<Bytes == 2, u16, If<Bytes == 4, u32, If<Bytes == 8, u64, void>>>>;
template <int Bytes>
using Signed =
    If<Bytes == 1, i8, If<Bytes == 2, i16, If<Bytes == 4, i32, If<Bytes == 8, i64, void>>>>;

// For sizes and positions. The contract's min and max of elements are in namespace op.
template <class T>
ACCY_FN constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
ACCY_FN constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T, class U>
ACCY_FN constexpr T ceil_div(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}
template <class T, class U>
ACCY_FN constexpr T round_up(T value, U step) {
  return ceil_div(value, step) * step;
}

// Several tensors stepping through one index space, outermost axis first.
template <int Rank, int Tensors>
struct Walk {
  struct Offsets {
    Index of[Tensors];
    ACCY_FN Index operator[](int tensor) const { return of[tensor]; }
  };

  Index sizes[Rank];
  Index strides[Tensors][Rank];

  ACCY_FN Index count() const {
    Index product = 1;
    for (int axis = 0; axis < Rank; ++axis) product *= sizes[axis];
    return product;
  }

  // Each tensor's offset, in elements, at a row-major position. Rank 1 costs no division.
  ACCY_FN Offsets at(Index position) const {
    Offsets offsets{};
#pragma unroll
    for (int axis = Rank - 1; axis >= 0; --axis) {
      const Index outer = axis == 0 ? 0 : Index(u64(position) / u64(sizes[axis]));
      const Index index = position - outer * sizes[axis];
#pragma unroll
      for (int t = 0; t < Tensors; ++t) offsets.of[t] += index * strides[t][axis];
      position = outer;
    }
    return offsets;
  }
};
