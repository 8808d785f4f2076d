// From finished sums to c, on CUDA: scaling, the epilogue, rounding and the store.
#pragma once

#include "families/common/kernels/cuda_pack.cuh"
#include "families/matmul/kernels/product.hpp"

using given::Finished, given::kPart;
using given::kQuadsC;       // whether c is written in aligned quads
using given::kQuadTensors;  // a bit for each WalkTensor that has quads where c has
using given::Out;           // of c's elements

// An element of c, once its cell of sums is joined.
using Value = If<(kRowParts * kColumnParts > 1), Complex<Sum>, Sum>;

ACCY_FN void carry_quad(Pack<Sum, kQuad>& highs, Pack<Sum, kQuad>& lows) {
#pragma unroll
  for (int j = 0; j < kQuad; ++j) carry(highs[j], lows[j]);
}

// Two sums, rounded to a 16-bit type by one instruction.
template <class T>
ACCY_FN u32 round_pair(f32 first, f32 second) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  if constexpr (kSame<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
#else
  pair = cast<T>(first).bits | u32(cast<T>(second).bits) << 16;
#endif
  return pair;
}

template <class T, int N>
ACCY_FN Packed<Out, N> round_to_out(const Pack<T, N>& values) {
  if constexpr (kIsHalf<Out> && kSame<T, f32> && N > 1) {
    Pack<u32, N / 2> pairs;
#pragma unroll
    for (int j = 0; j < N; j += 2) pairs[j / 2] = round_pair<Out>(values[j], values[j + 1]);
    return bit_cast<Packed<Out, N>>(pairs);
  } else {
    Pack<Out, N> rounded;
#pragma unroll
    for (int j = 0; j < N; ++j) rounded[j] = cast<Out>(values[j]);
    return Packed<Out, N>::of(rounded);
  }
}

// One element of c, or with kQuadsC an aligned quad or pair in a row. It lies `down` and `across`
// from (row, column): where those two are constants, runs share most of their address arithmetic.
// A run that is not `inside` touches no memory.
template <int Width>
struct Run {
  const Args& args;
  const Product& product;
  Index row;
  Index column;
  int down = 0;
  int across = 0;
  bool inside = true;

  // Bit t of kQuadTensors says that tensor t has quads wherever c has.
  ACCY_FN static constexpr bool is_packed(int tensor) {
    return Width > 1 && tensor < 31 && (kQuadTensors >> tensor & 1) != 0;
  }

  ACCY_FN Index offset(int tensor, int j = 0) const {
    const Index step = is_packed(tensor) ? 1 : column_stride(args, tensor);
    return (product.offsets[tensor] + row * row_stride(args, tensor) + column * step) +
           (down * row_stride(args, tensor) + (across + j) * step);
  }

  struct Element {
    const Run& run;
    int j;

    template <int Which, class To, class T>
    ACCY_FN To read(const T* tensor) const {
      constexpr int kCount = is_packed(Which) ? Width : 1;
      Packed<T, kCount> packed{};
      if (run.inside) packed = packed.load(tensor + run.offset(Which, j / kCount * kCount));
      return cast<To>(packed.unpack()[j % kCount]);
    }

    template <int Which, class T>
    ACCY_FN T position() const {
      return T(run.offset(Which, j));
    }
  };

  ACCY_FN Packed<Out, Width> results(const Pack<Value, Width>& sums) const {
    Pack<Finished, Width> values;
#pragma unroll
    for (int j = 0; j < Width; ++j) {
      values[j] = result_of(args, sums[j], Element{*this, j});
      if constexpr (kHermitian) {
        if (row + down == column + across + j) values[j].im = 0;
      }
    }
    return round_to_out(values);
  }
  ACCY_FN void store(const Packed<Out, Width>& values) const {
    if (inside) values.store(args.c + offset(kTensorC));
  }
  ACCY_FN void finish(const Pack<Value, Width>& sums) const { store(results(sums)); }
};

ACCY_FN void finish_element(const Args& args, const Product& product, Index row, Index column,
                            Value sum) {
  Run<1>{args, product, row, column}.finish({sum});
}

// A tiled kernel sums one half of a symmetric c, the lower, and writes the other as its mirror
// image. Whether it writes an element from its own sum or, if Mirrored, from its twin's.
template <bool Mirrored>
ACCY_FN bool is_stored(Index row, Index column) {
  if (kPart == Part::symmetric) return Mirrored ? column > row : column <= row;
  return is_written(row, column);
}

// Finishes those of kQuad neighbouring sums in a row that lie within c and are stored. `column` is
// a multiple of kQuad. `lower` is the second row of their cells, if they have one.
template <bool Mirrored = false>
ACCY_FN void finish_quad(const Args& args, const Product& product, Index row, Index column,
                         const Pack<Sum, kQuad>& sums, const Pack<Sum, kQuad>& lower = {}) {
  if (row >= args.m || column >= args.n) return;
  constexpr int kCells = kQuad / kColumnParts;
  Pack<Value, kCells> values;
#pragma unroll
  for (int j = 0; j < kCells; ++j) {
    values[j] = joined([&](int p, int q) { return (p == 0 ? sums : lower)[j * kColumnParts + q]; });
  }
  row = element_row(row);
  column = element_column(column);
  if constexpr (kQuadsC) {
    if (is_stored<Mirrored>(row, column) && is_stored<Mirrored>(row, column + kCells - 1)) {
      return Run<kCells>{args, product, row, column}.finish(values);
    }
  }
#pragma unroll
  for (int j = 0; j < kCells; ++j) {
    if (column + j < element_column(args.n) && is_stored<Mirrored>(row, column + j)) {
      finish_element(args, product, row, column + j, values[j]);
    }
  }
}
