// Arithmetic on a Complex, and its moves to and from memory. A kernel gets this with any complex
// type that it is given. Generic code finds these overloads by their arguments.
//
// In memory the parts alternate. In the CPU's registers they lie apart, so that arithmetic needs no
// shuffles, and a real vector lines up with either.
#pragma once

#include "families/common/kernels/element.hpp"

template <class V>
ACCY_FN Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V>
ACCY_FN Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class V>
ACCY_FN Complex<V> operator*(Complex<V> a, Complex<V> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class V>
ACCY_FN Complex<V> operator-(Complex<V> z) {
  return {-z.re, -z.im};
}
template <class V>
ACCY_FN auto operator==(Complex<V> a, Complex<V> b) {
  return a.re == b.re && a.im == b.im;
}
template <class V>
ACCY_FN Complex<V> conjugate(Complex<V> z) {
  return {z.re, -z.im};
}

template <class Condition, class V>
ACCY_FN Complex<V> select(Condition condition, Complex<V> then, Complex<V> otherwise) {
  return {select(condition, then.re, otherwise.re), select(condition, then.im, otherwise.im)};
}

// All that a printed expression needs: its complex arithmetic is spelt out in real operators.
namespace fn {

template <class V>
ACCY_FN V real(Complex<V> z) {
  return z.re;
}
template <class V>
ACCY_FN V imag(Complex<V> z) {
  return z.im;
}
template <class V>
ACCY_FN Complex<V> complex(V re, V im) {
  return {re, im};
}

}  // namespace fn

#ifndef __CUDA_ARCH__
#include "families/common/kernels/cpu_vector.hpp"

template <class T, int N>
ACCY_FN Vec<T, 2 * N> interleaved(Complex<Vec<T, N>> z) {
  return [&]<int... I>(Sequence<int, I...>) -> Vec<T, 2 * N> {
    return __builtin_shufflevector(z.re, z.im, (I / 2 + I % 2 * N)...);
  }(__make_integer_seq<Sequence, int, 2 * N>{});
}
template <class T, int N>
ACCY_FN Complex<Vec<T, N / 2>> deinterleaved(Vec<T, N> parts) {
  return {parts.even, parts.odd};
}

template <int N, class T>
ACCY_FN Complex<Vec<T, N>> load(const Complex<T>* from) {
  return deinterleaved(load<2 * N>(reinterpret_cast<const T*>(from)));
}
template <class T, int N>
ACCY_FN void store(Complex<T>* to, Complex<Vec<T, N>> z) {
  store(reinterpret_cast<T*>(to), interleaved(z));
}
// An array that is aligned only to a part has no element that starts a line, and cannot stream.
template <class T, int N>
ACCY_FN void stream(Complex<T>* to, Complex<Vec<T, N>> z) {
  if (reinterpret_cast<u64>(to) % sizeof(*to) != 0) [[unlikely]]
    return store(to, z);
  stream(reinterpret_cast<T*>(to), interleaved(z));
}

template <class V>
ACCY_FN Complex<V> reversed(Complex<V> z) {
  return {reversed(z.re), reversed(z.im)};
}
#endif
