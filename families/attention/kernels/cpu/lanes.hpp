// Moves rows of any type and strides into vectors, and into a worker's buffers.
#pragma once

#include "families/attention/kernels/head.hpp"
#include "families/common/kernels/cpu_vector.hpp"

constexpr int kWidth = kLanes<Acc>;
using Lanes = Vec<Acc, kWidth>;

template <class T>
[[gnu::noinline]] static void collect(const T* from, Index step, Index count, T* to) {
#pragma nounroll
  for (int i = 0; i < kWidth; ++i) to[i] = i < count ? from[i * step] : T{};
}

// Up to `count` elements that are `step` apart, and then zeros.
template <class To, class T>
ACCY_FN Vec<To, kWidth> read_lanes(const T* from, Index step, Index count) {
  T collected[kWidth];
  if (step != 1 || count < kWidth) {
    collect(from, step, count, collected);
    from = collected;
  }
  return load_as<To, kWidth>(from);
}

// A square with a vector in each row. `from` may be `to`.
template <class T>
[[gnu::noinline]] static void transpose_square(const T* from, Index from_pitch, Acc* to,
                                               Index to_pitch) {
  Lanes rows[kWidth];
#pragma unroll
  for (int i = 0; i < kWidth; ++i) rows[i] = load_as<Acc, kWidth>(from + i * from_pitch);
  transpose(rows);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) store(to + i * to_pitch, rows[i]);
}

// Converts a row from its `first` feature on, and pads it with zeros to whole vectors.
template <class T>
ACCY_FN void pack_row(const T* from, Index step, Index features, Acc* to, Index first = 0) {
  const Index whole = step == 1 ? features / kWidth * kWidth : first;
#pragma unroll 4
  for (Index f = first; f < whole; f += kWidth) store(to + f, load_as<Acc, kWidth>(from + f));
#pragma nounroll
  for (Index f = whole; f < features; f += kWidth) {
    store(to + f, read_lanes<Acc>(from + f * step, step, features - f));
  }
}

// Rows of k or v whose features are contiguous, up to a whole vector.
template <class T>
struct Matrix {
  const T* data;
  Index pitch;

  ACCY_FN const T* row(Index number) const { return data + number * pitch; }
};

template <class T>
[[gnu::noinline]] static Matrix<Acc> pack(const T* from, Index row_step, Index step, int rows,
                                          Index features, Acc* to, Index pitch) {
  const Index whole = features / kWidth * kWidth;
  const int transposed = row_step == 1 && step != 1 ? rows / kWidth * kWidth : 0;
#pragma nounroll
  for (Index f = 0; f < whole; f += kWidth) {
#pragma nounroll
    for (Index i = 0; i < transposed; i += kWidth) {
      transpose_square(from + f * step + i, step, to + i * pitch + f, pitch);
    }
  }
#pragma nounroll
  for (Index i = 0; i < rows; ++i) {
    pack_row(from + i * row_step, step, features, to + i * pitch, i < transposed ? whole : 0);
  }
  return {to, pitch};
}
