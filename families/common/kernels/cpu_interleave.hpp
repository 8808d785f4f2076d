// Moves between short rows in memory and "columns": vectors with one row in each lane.
//
// Registers are shuffled only within pieces of 16 bytes, which is cheap on every processor; loads
// and stores put the pieces in their places. Take one piece of each of Count vectors as a sequence
// of n elements. A perfect shuffle moves element i to 2i mod (n - 1), so one for each doubling of
// a piece's lanes turns rows of any length Count into columns.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"

template <class T, int N>
constexpr int kPieceLanes = lesser<int>(16 / sizeof(T), N);

// Calls body<I>() for each I below Count.
template <int Count, class Body>
ACCY_FN void unrolled(Body body) {
  [&]<int... I>(Sequence<int, I...>) __attribute__((always_inline)) {
    (body.template operator()<I>(), ...);
  }(__make_integer_seq<Sequence, int, Count>{});
}

// A vector whose pieces of that many lanes lie `step` apart.
template <int N, int Piece, class T>
ACCY_FN Vec<T, N> load_pieces(const T* x, Index step) {
  if constexpr (N == Piece) {
    return load<N>(x);
  } else {
    return [&]<int... I>(Sequence<int, I...>) -> Vec<T, N> {
      return __builtin_shufflevector(load_pieces<N / 2, Piece>(x, step),
                                     load_pieces<N / 2, Piece>(x + N / 2 / Piece * step, step),
                                     I...);
    }(__make_integer_seq<Sequence, int, N>{});
  }
}
template <int Piece, class T, int N>
ACCY_FN void store_pieces(T* to, Index step, Vec<T, N> vector) {
  if constexpr (N == Piece) {
    store(to, vector);
  } else {
    store_pieces<Piece>(to, step, Vec<T, N / 2>(vector.lo));
    store_pieces<Piece>(to + N / 2 / Piece * step, step, Vec<T, N / 2>(vector.hi));
  }
}

// A perfect shuffle, or its inverse, for each doubling from 1 to Factor.
template <int Factor, bool Inverse = false, class T, int N, int Count>
ACCY_FN void perfect_shuffles(Vec<T, N> (&vectors)[Count]) {
  if constexpr (Factor > 1) {
    constexpr int kPiece = kPieceLanes<T, N>;
    constexpr int kHalf = kPiece / 2;
    Vec<T, N> next[Count];
    unrolled<Count>([&]<int K>() __attribute__((always_inline)) {
      if constexpr (Inverse) {
        // The even elements of all vectors, and then the odd ones.
        next[K] = permute(vectors[2 * K % Count], vectors[(2 * K + 1) % Count], [](int i) {
          const int half = i % kPiece / kHalf;
          return half * N + i / kPiece * kPiece + i % kHalf * 2 + (2 * K + half) / Count;
        });
      } else {
        // Half piece K alternates with half piece Count + K.
        next[K] = permute(vectors[K / 2], vectors[(Count + K) / 2], [](int i) {
          return i % 2 * N + i / kPiece * kPiece + (K + i % 2 * Count) % 2 * kHalf + i % kPiece / 2;
        });
      }
    });
#pragma unroll
    for (int k = 0; k < Count; ++k) vectors[k] = next[k];
    perfect_shuffles<Factor / 2, Inverse>(vectors);
  }
}

// With a Count that is a power of two there is a second way, which may be shorter.
template <class T, int N, int Count>
ACCY_FN void deinterleave(Vec<T, N> (&vectors)[Count]) {
  constexpr int kPiece = kPieceLanes<T, N>;
  constexpr bool kBackwards = (Count & (Count - 1)) == 0 && Count * Count <= kPiece;
  perfect_shuffles<kBackwards ? Count : kPiece, kBackwards>(vectors);
}
template <class T, int N, int Count>
ACCY_FN void interleave(Vec<T, N> (&vectors)[Count]) {
  constexpr int kPiece = kPieceLanes<T, N>;
  constexpr bool kForwards = (Count & (Count - 1)) == 0 && Count <= kPiece;
  perfect_shuffles<kForwards ? Count : kPiece, !kForwards>(vectors);
}

// Opaque unless the step is known, or each address would get a counter of its own, and those do not
// fit the registers.
template <class T>
ACCY_FN T* stepped(T* pointer, Index step) {
  pointer += step;
  if (!__builtin_constant_p(step)) asm("" : "+r"(pointer));
  return pointer;
}

// The Count columns of N rows that lie end to end. If Count is a piece's lanes, the rows may lie
// `step` apart instead. Elements are cast as they are loaded, and as they are stored.
template <class To, int N, int Count, class T>
ACCY_FN void load_columns(Vec<To, N> (&columns)[Count], const T* x,
                          Index step = kPieceLanes<To, N>) {
#pragma unroll
  for (int i = 0; i < Count; ++i, x = stepped(x, step)) {
    const auto* const first = reinterpret_cast<const Raw<T>*>(x);
    columns[i] = casts::between<To, T>(load_pieces<N, kPieceLanes<To, N>>(first, Count * step));
  }
  deinterleave(columns);
}
// It leaves the columns shuffled.
template <class From, int N, int Count, class T>
ACCY_FN void store_columns(Vec<From, N> (&columns)[Count], T* to,
                           Index step = kPieceLanes<From, N>) {
  interleave(columns);
#pragma unroll
  for (int i = 0; i < Count; ++i, to = stepped(to, step)) {
    store_pieces<kPieceLanes<From, N>>(reinterpret_cast<Raw<T>*>(to), Count * step,
                                       cast<T>(columns[i]));
  }
}
