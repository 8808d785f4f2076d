// A total that takes its terms one at a time, and stays accurate however many there are.
//
// A Carry must be settled every so many terms, and counting those for each key would cost more than
// the sum. So a floating sum has twice the digits instead. Over 2^28 terms, it is off by less than
// 2^-24 of sum(abs(term)) in f32, and 2^-49 in f64.
#pragma once

#include "families/common/kernels/element.hpp"

using given::Acc, given::combine;
using given::kFloatSum;  // whether the operator adds floats

template <class T>
struct PlainTotal {
  T total;

  ACCY_FN static PlainTotal of(T first) { return {first}; }
  ACCY_FN void add(T term) { total = combine(total, term); }
  ACCY_FN void add(PlainTotal later) { add(later.total); }
  ACCY_FN T value() const { return total; }
};

template <class T>
struct WideSum;

template <>
struct WideSum<f32> {
  f64 sum;

  ACCY_FN static WideSum of(f32 first) { return {first}; }
  ACCY_FN void add(f32 term) { sum += term; }
  ACCY_FN void add(WideSum later) { sum += later.sum; }
  ACCY_FN f32 value() const { return f32(sum); }
};

// Dekker's fast two-sum, with its errors summed apart. It finds an error exactly if the sum is the
// larger operand, and otherwise to within a rounding of the term, which the bound allows.
template <>
struct WideSum<f64> {
  f64 sum;
  f64 excess;  // of `sum` over the true one

  ACCY_FN static WideSum of(f64 first) { return {first, 0}; }
  ACCY_FN void add(f64 term) {
    const f64 rounded = sum + term;
    excess += (rounded - sum) - term;
    sum = rounded;
  }
  ACCY_FN void add(WideSum later) {
    add(later.sum);
    excess += later.excess;
  }
  // The excess means nothing once the sum has been infinite.
  ACCY_FN f64 value() const { return sum - (__builtin_isfinite(excess) ? excess : 0); }
};

template <class T>
struct WideSum<Complex<T>> {
  WideSum<T> re;
  WideSum<T> im;

  ACCY_FN static WideSum of(Complex<T> first) {
    return {WideSum<T>::of(first.re), WideSum<T>::of(first.im)};
  }
  // A term, or another sum.
  template <class Parts>
  ACCY_FN void add(Parts later) {
    re.add(later.re);
    im.add(later.im);
  }
  ACCY_FN Complex<T> value() const { return {re.value(), im.value()}; }
};

using Total = If<kFloatSum, WideSum<Acc>, PlainTotal<Acc>>;
