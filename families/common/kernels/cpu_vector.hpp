// Rearranging CPU vectors, and storing them past the caches.
#pragma once

#include "families/common/kernels/element.hpp"

constexpr int kCacheLine = 64;

template <class T, T... Items>
struct Sequence {};

// Lane i of the result is lane pick(i) of `a` followed by `b`. `pick` captures nothing.
template <class T, int N, class Pick>
ACCY_FN Vec<T, N> permute(Vec<T, N> a, Vec<T, N> b, Pick /*pick*/) {
  return [&]<int... I>(Sequence<int, I...>) -> Vec<T, N> {
    return __builtin_shufflevector(a, b, Pick{}(I)...);
  }(__make_integer_seq<Sequence, int, N>{});
}

// 0, 1, 2, ...
template <class T, int N>
ACCY_FN Vec<T, N> lane_numbers() {
  return []<int... I>(Sequence<int, I...>) {
    return Vec<T, N>{T(I)...};
  }(__make_integer_seq<Sequence, int, N>{});
}

template <class T, int N>
ACCY_FN Vec<T, N> reversed(Vec<T, N> vector) {
  return permute(vector, vector, [](int i) { return N - 1 - i; });
}

// Swaps the off-diagonal blocks of the square, then those of each block, down to single lanes.
template <int Block = 0, class T, int N>
ACCY_FN void transpose(Vec<T, N> (&rows)[N]) {
  constexpr int kHalf = Block == 0 ? N / 2 : Block;
#pragma unroll
  for (int r = 0; r < N; ++r) {
    if ((r & kHalf) != 0) continue;
    const Vec<T, N> upper = rows[r];
    const Vec<T, N> lower = rows[r + kHalf];
    rows[r] = permute(upper, lower, [](int i) { return i & kHalf ? N + i - kHalf : i; });
    rows[r + kHalf] = permute(upper, lower, [](int i) { return i & kHalf ? N + i : i + kHalf; });
  }
  if constexpr (kHalf > 1) transpose<kHalf / 2>(rows);
}

// Stores fewer than N lanes, as pieces of N / 2, N / 4 and so on.
template <class T, int N>
ACCY_FN void store_first(T* to, Vec<T, N> vector, int count) {
  if constexpr (N == 2) {
    if (count & 1) *to = vector[0];
  } else if constexpr (N > 2) {
    Vec<T, N / 2> half = vector.lo;
    if (count & N / 2) {
      store(to, half);
      to += N / 2;
      half = vector.hi;
    }
    store_first(to, half, count);
  }
}

// How many elements lie between `at` and the next multiple of `Bytes`.
template <int Bytes, class T>
ACCY_FN Index until_aligned(const T* at) {
  return Index((0 - reinterpret_cast<u64>(at)) % Bytes / sizeof(T));
}

// Writes without first reading the line into a cache. `to` is aligned to the vector's size.
template <class T, int N>
ACCY_FN void stream(T* to, Vec<T, N> vector) {
  __builtin_nontemporal_store(vector, reinterpret_cast<Vec<T, N>*>(to));
}

// Streamed stores are outside x86's usual ordering, so a task that made any ends with this.
ACCY_FN void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}
