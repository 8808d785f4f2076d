// From finished sums to c, on the CPU: scaling, the epilogue, rounding and the store.
#pragma once

#include "families/matmul/kernels/cpu/cells.hpp"

using given::kColumnSteps;  // the ColumnStep of c and of each extra
using given::kPart, given::kWidth;
using given::Out;  // of c's elements

// Neighbours in a row of c, by their up to kWidth columns of sums.
struct Place {
  const Args& args;
  const Product& product;
  Index row;
  Index column;
  int count = kWidth;

  template <int Which>
  static constexpr auto kStep = ColumnStep(kColumnSteps[Which - kTensorC]);

  template <int Which>
  ACCY_FN Index step() const {
    return kStep<Which> == ColumnStep::any ? column_stride(args, Which) : Index(kStep<Which>);
  }

  template <int Which, class T>
  ACCY_FN T* address(T* tensor) const {
    return tensor + product.offsets[Which] + element_row(row) * row_stride(args, Which) +
           element_column(column) * step<Which>();
  }

  template <int Which, class To, class T>
  ACCY_FN VecOf<To, kCells> read(const T* tensor) const {
    const T* from = address<Which>(tensor);
    if (kStep<Which> == ColumnStep::broadcast) return splat<VecOf<To, kCells>>(cast<To>(*from));
    if (kStep<Which> == ColumnStep::unit && count == kWidth) return load_as<To, kCells>(from);
    return load_strided<To>(from, column_stride(args, Which), elements());
  }

  template <int Which, class T>
  ACCY_FN Vec<T, kCells> position() const {
    return T(offset_of(args, product, Which, element_row(row), element_column(column))) +
           lane_numbers<T, kCells>() * T(step<Which>());
  }

  ACCY_FN int elements() const { return element_column(count); }

  // `lower` is the second row of the cells, if they have one.
  ACCY_FN auto result(Sums sums, Sums lower = {}) const {
    return cast<Out>(result_of(args, values_of(sums, lower), *this));
  }
  ACCY_FN Raw<Out>* output() const {
    return reinterpret_cast<Raw<Out>*>(address<kTensorC>(args.c));
  }

  ACCY_FN void finish(Sums sums, Sums lower = {}) const {
    auto lanes = result(sums, lower);
    make_diagonal_real(lanes);
    Raw<Out>* to = output();
    if constexpr (kStep<kTensorC> == ColumnStep::unit) {
      return count == kWidth ? store(to, lanes) : store_first(to, lanes, elements());
    }
    const Index stride = column_stride(args, kTensorC);
#pragma unroll
    for (int i = 0; i < kCells; ++i) {
      if (i == elements()) break;
      to[i * stride] = lanes[i];
    }
  }

  ACCY_FN void make_diagonal_real(auto& lanes) const {
    if constexpr (kHermitian) {
      const u64 lane = element_row(row) - element_column(column);
      if (lane < kCells) lanes.im[lane] = 0;
    }
  }
};

// Finishes a block of c from sums in memory, whose rows are readable up to a vector past their end.
// It holds the one copy of the epilogue that serves every ragged edge. For a part of c, it takes
// the sums in that part's half, and for a symmetric c writes those twice.
[[gnu::noinline]] static void finish_block(const Args& __restrict args,
                                           const Product& __restrict product, const Sum* sums,
                                           Index stride, Index row, Index rows, Index column,
                                           Index columns) {
#pragma nounroll
  for (Index i = 0; i < rows; i += kRowParts) {
    const Index diagonal = row + i - column;
    const Index end = kSumsLower ? lesser(columns, diagonal + kColumnParts) : columns;
#pragma nounroll
    for (Index j = kPart == Part::upper ? greater<Index>(diagonal, 0) : 0; j < end; j += kWidth) {
      const int count = lesser<Index>(end - j, kWidth);
      const Sum* cells = sums + i * stride + j;
      Place{args, product, row + i, column + j, count}.finish(
          load<kWidth>(cells), load<kWidth>(cells + (kRowParts - 1) * stride));
    }
  }
  if constexpr (kPart == Part::symmetric) {
#pragma nounroll
    for (Index j = 0; j < columns; j += kColumnParts) {
#pragma nounroll
      for (Index i = greater<Index>(column + j + kRowParts - row, 0); i < rows; i += kWidth) {
        const int count = lesser<Index>(rows - i, kWidth);
        Sums mirrored[2];
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) {
          const Sum* cell = sums + (i + lesser(lane, count - 1)) * stride + j;
          mirrored[0][lane] = cell[0];
          mirrored[1][lane] = cell[kColumnParts - 1];
        }
        Place{args, product, column + j, row + i, count}.finish(mirrored[0], mirrored[1]);
      }
    }
  }
}
