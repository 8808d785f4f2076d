// Copies planes of rows. Each task takes an equal run of the elements in the output's order, so one
// long row and many short ones divide alike.
//
// With kVector, the output's rows are contiguous and the input's step is kStep: 1, -1, or 0 to
// broadcast. No element is visited twice, so the two may be one view.
#include "families/common/kernels/cpu_vector.hpp"

constexpr int kWidth = kVectorBytes / lesser(sizeof(In), sizeof(Out));

ACCY_FN void copy_elements(const In* x, Index x_step, Out* out, Index out_step, Index count) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = 0; i < count; ++i) out[i * out_step] = cast<Out>(x[i * x_step]);
}

template <int N>
ACCY_FN Vec<Raw<Out>, N> read(const In* x) {
  if constexpr (kStep == 0) return Vec<Raw<Out>, N>(bit_cast<Raw<Out>>(cast<Out>(*x)));
  if constexpr (kStep < 0) return reversed(load_as<Out, N>(x - (N - 1)));
  return load_as<Out, N>(x);
}

ACCY_FN void copy_vectors(const In* x, Out* out, Index count) {
  auto* const to = reinterpret_cast<Raw<Out>*>(out);
  Index i = 0;
  if constexpr (kStream) {
    i = lesser(count, until_aligned<kWidth * sizeof(Out)>(out));
    copy_elements(x, kStep, out, 1, i);
  }
#pragma unroll 2
  for (; i + kWidth <= count; i += kWidth) {
    if constexpr (kStream) {
      stream(to + i, read<kWidth>(x + i * kStep));
    } else {
      store(to + i, read<kWidth>(x + i * kStep));
    }
  }
  if constexpr (kWidth > 4) {
#pragma nounroll
    for (; i + 4 <= count; i += 4) store(to + i, read<4>(x + i * kStep));
  }
  copy_elements(x + i * kStep, kStep, out + i, 1, count - i);
}

ACCY_KERNEL() {
  const Index total = args.planes.count() * args.rows * args.columns;
  host.parallel_for(ceil_div(total, args.per_task), [&](Index task) {
    const Args a = args;  // stores cannot alias a local
    const Index first = task * a.per_task;
    Index left = lesser(a.per_task, total - first);
    Index column = first % a.columns;
    Index row = first / a.columns % a.rows;
    for (Index plane = first / a.columns / a.rows; left > 0; ++plane, row = 0) {
      const auto at = a.planes.at(plane);
      for (; row < a.rows && left > 0; ++row, column = 0) {
        const In* x = a.x + at[0] + row * a.x_row + column * a.x_column;
        Out* out = a.out + at[1] + row * a.out_row + column * a.out_column;
        const Index count = lesser(left, a.columns - column);
        if constexpr (kVector) {
          copy_vectors(x, out, count);
        } else {
          copy_elements(x, a.x_column, out, a.out_column, count);
        }
        left -= count;
      }
    }
    if constexpr (kStream) finish_streaming();
  });
}
