// The total of some elements, as CUDA kernels pass it around.
//
// It is an Acc, except in a floating product. A group of factors can overflow or vanish where the
// running product does not, and one of each makes NaN. So those carry their exponent apart, and
// only a result is brought into range.
#pragma once

#include "families/common/kernels/element.hpp"

using given::Acc;            // the type that totals are computed in
using given::combine;        // (earlier, later): the operator, on Acc
using given::kFloatProduct;  // whether it multiplies floats

template <class T>
struct Scaled {
  using Bits = Signed<sizeof(T)>;
  static constexpr int kFraction = sizeof(T) == 4 ? 23 : 52;
  static constexpr Bits kBias = sizeof(T) == 4 ? 127 : 1023;

  T mantissa;  // of a magnitude from 1 to 2; or zero, infinite or NaN
  Bits exponent;

  static ACCY_FN T power_of_two(Bits power) { return bit_cast<T>((power + kBias) << kFraction); }

  static ACCY_FN Scaled of(T x) {
    const Bits raised = fabs(x) < power_of_two(1 - kBias) ? 64 : 0;
    const Bits bits = bit_cast<Bits>(x * power_of_two(raised));
    const Bits field = bits >> kFraction & (2 * kBias + 1);
    if (field == 0 || field == 2 * kBias + 1) return {x, 0};
    const Bits mantissa = bits - (field - kBias) * (Bits(1) << kFraction);
    return {bit_cast<T>(mantissa), field - kBias - raised};
  }

  // The first factor is exact unless the result is zero or infinite anyway.
  ACCY_FN T value() const {
    const Bits power = lesser(greater(exponent, 2 - 2 * kBias), 2 * kBias);
    return mantissa * power_of_two(power >> 1) * power_of_two(power - (power >> 1));
  }
};

template <class T>
ACCY_FN Scaled<T> combine(Scaled<T> earlier, Scaled<T> later) {
  using Bits = Signed<sizeof(T)>;
  constexpr Bits kMost = kHighest<Bits> / 4;
  const T product = earlier.mantissa * later.mantissa;
  const bool halved = fabs(product) >= 2;
  return {halved ? product * T(0.5) : product,
          lesser(greater(earlier.exponent + later.exponent + halved, -kMost), kMost)};
}

// The mantissa's larger part has a magnitude from 1 to 2.
template <class T>
struct Scaled<Complex<T>> {
  using Bits = typename Scaled<T>::Bits;

  Complex<T> mantissa;
  Bits exponent;
  Bits padding;  // to a size that is a power of two

  static ACCY_FN Scaled of(Complex<T> z) {
    const Bits power = Scaled<T>::of(fmax(fabs(z.re), fabs(z.im))).exponent;
    return {Scaled{z, -power}.value(), power};
  }

  ACCY_FN Complex<T> value() const {
    return {Scaled<T>{mantissa.re, exponent}.value(), Scaled<T>{mantissa.im, exponent}.value()};
  }
};

template <class T>
ACCY_FN Scaled<Complex<T>> combine(Scaled<Complex<T>> earlier, Scaled<Complex<T>> later) {
  using Bits = Signed<sizeof(T)>;
  constexpr Bits kMost = kHighest<Bits> / 4;
  const auto product = Scaled<Complex<T>>::of(earlier.mantissa * later.mantissa);
  return {product.mantissa,
          lesser(greater(earlier.exponent + later.exponent + product.exponent, -kMost), kMost)};
}

using Partial = If<kFloatProduct, Scaled<Acc>, Acc>;

// From an element of any type, or from a Partial.
template <class T, class P = Partial>
ACCY_FN P to_partial(T element) {
  if constexpr (kSame<T, P>) {
    return element;
  } else if constexpr (kSame<P, Acc>) {
    return cast<Acc>(element);
  } else {
    return P::of(cast<Acc>(element));
  }
}

template <class To, class P>
ACCY_FN To from_partial(P total) {
  if constexpr (kSame<To, P>) {
    return total;
  } else if constexpr (kSame<P, Acc>) {
    return cast<To>(total);
  } else {
    return cast<To>(total.value());
  }
}

template <class T, class Move>
ACCY_FN T between_lanes(T value, Move move) {
  return T(move(value));
}
template <class T, class Move>
ACCY_FN Complex<T> between_lanes(Complex<T> value, Move move) {
  return {move(value.re), move(value.im)};
}
template <class T, class Move>
ACCY_FN Scaled<T> between_lanes(Scaled<T> value, Move move) {
  return {between_lanes(value.mantissa, move), move(value.exponent)};
}

// Every lane of the warp must take part in these. `lane` counts within a team of `lanes`.
ACCY_FN Partial shuffle(Partial value, int lane, int lanes = kWarp) {
  return between_lanes(value, [&](auto word) { return __shfl_sync(kAllLanes, word, lane, lanes); });
}
ACCY_FN Partial shuffle_up(Partial value, int distance) {
  return between_lanes(value, [&](auto word) { return __shfl_up_sync(kAllLanes, word, distance); });
}
ACCY_FN Partial shuffle_down(Partial value, int distance) {
  return between_lanes(value,
                       [&](auto word) { return __shfl_down_sync(kAllLanes, word, distance); });
}
