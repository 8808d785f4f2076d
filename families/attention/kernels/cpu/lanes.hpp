// Moves rows of any type and strides into vectors, and into a worker's buffers.
#pragma once

#include "families/attention/kernels/head.hpp"
#include "families/common/kernels/cpu_vector.hpp"

using given::kFeatures, given::kValueFeatures;  // in a row of k, and of v
using given::kKeyPitch, given::kValuePitch;     // between such rows in a buffer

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
template <int Features, class T>
ACCY_FN void pack_row(const T* from, Index step, Acc* to, Index first = 0) {
#pragma unroll 2
  for (Index f = first; f < Features; f += kWidth) {
    store(to + f, read_lanes<Acc>(from + f * step, step, Features - f));
  }
}

// Rows of k or v whose features are contiguous, up to a whole vector.
template <class T>
struct Matrix {
  const T* data;
  Index pitch;

  ACCY_FN const T* row(Index number) const { return data + number * pitch; }
};

template <int Features, int Pitch, class T>
[[gnu::noinline]] static Matrix<Acc> pack(const T* from, Index row_step, Index step, int rows,
                                          Acc* to) {
  constexpr int kWhole = Features / kWidth * kWidth;
  const int transposed = row_step == 1 && step != 1 ? rows / kWidth * kWidth : 0;
#pragma nounroll
  for (Index f = 0; f < kWhole; f += kWidth) {
#pragma nounroll
    for (Index i = 0; i < transposed; i += kWidth) {
      transpose_square(from + f * step + i, step, to + i * Pitch + f, Pitch);
    }
  }
#pragma nounroll
  for (Index i = 0; i < rows; ++i) {
    if (step == 1) {
      pack_row<Features>(from + i * row_step, 1, to + i * Pitch);
    } else {
      pack_row<Features>(from + i * row_step, step, to + i * Pitch, i < transposed ? kWhole : 0);
    }
  }
  return {to, Pitch};
}
