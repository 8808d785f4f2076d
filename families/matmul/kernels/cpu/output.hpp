// From finished sums to c, on the CPU: scaling, the epilogue, rounding and the store.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/matmul/kernels/product.hpp"

using given::kColumnSteps;  // the ColumnStep of c and of each extra
using given::kPart;
using given::kWidth;  // sums in a vector
using given::Out;     // of c's elements

using Sums = Vec<Sum, kWidth>;

// Up to kWidth neighbours in a row of c.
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
    return tensor + product.offsets[Which] + row * row_stride(args, Which) + column * step<Which>();
  }

  template <int Which, class To, class T>
  ACCY_FN Vec<To, kWidth> read(const T* tensor) const {
    const T* from = address<Which>(tensor);
    if (kStep<Which> == ColumnStep::broadcast) return splat<Vec<To, kWidth>>(cast<To>(*from));
    if (kStep<Which> == ColumnStep::unit && count == kWidth) return load_as<To, kWidth>(from);
    // The last lane is repeated, so that the loop has no branch and stays within the tensor.
    const Index stride = column_stride(args, Which);
    Vec<Raw<T>, kWidth> lanes;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      lanes[i] = bit_cast<Raw<T>>(from[lesser(i, count - 1) * stride]);
    }
    return casts::between<To, T>(lanes);
  }

  template <int Which, class T>
  ACCY_FN Vec<T, kWidth> position() const {
    return T(offset_of(args, product, Which, row, column)) +
           lane_numbers<T, kWidth>() * T(step<Which>());
  }

  ACCY_FN auto result(Sums sums) const { return cast<Out>(result_of(args, sums, *this)); }
  ACCY_FN Raw<Out>* output() const {
    return reinterpret_cast<Raw<Out>*>(address<kTensorC>(args.c));
  }

  ACCY_FN void finish(Sums sums) const {
    const auto lanes = result(sums);
    Raw<Out>* to = output();
    if constexpr (kStep<kTensorC> == ColumnStep::unit) {
      return count == kWidth ? store(to, lanes) : store_first(to, lanes, count);
    }
    const Index stride = column_stride(args, kTensorC);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (i == count) break;
      to[i * stride] = lanes[i];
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
  for (Index i = 0; i < rows; ++i) {
    const Index diagonal = row + i - column;
    const Index end = kSumsLower ? lesser(columns, diagonal + 1) : columns;
#pragma nounroll
    for (Index j = kPart == Part::upper ? greater<Index>(diagonal, 0) : 0; j < end; j += kWidth) {
      const int count = lesser<Index>(end - j, kWidth);
      Place{args, product, row + i, column + j, count}.finish(load<kWidth>(sums + i * stride + j));
    }
  }
  if constexpr (kPart == Part::symmetric) {
#pragma nounroll
    for (Index j = 0; j < columns; ++j) {
#pragma nounroll
      for (Index i = greater<Index>(column + j + 1 - row, 0); i < rows; i += kWidth) {
        const int count = lesser<Index>(rows - i, kWidth);
        Sums mirrored;
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) {
          mirrored[lane] = sums[(i + lesser(lane, count - 1)) * stride + j];
        }
        Place{args, product, column + j, row + i, count}.finish(mirrored);
      }
    }
  }
}
