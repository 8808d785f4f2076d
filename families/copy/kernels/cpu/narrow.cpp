// Maps a narrow matrix: one axis has only kLength elements, so the lanes go along the other. A
// tensor whose short rows are contiguous passes through shuffles, and the others are read or
// written a column at a time. That serves thin transposes, broadcasts over short rows, and slices.
//
// An input's rows may have gaps between them, which are loaded and dropped. Nothing is loaded past
// its last row. All of a group of rows is read before any is written, so out may be an input.
//
// Args: those of for_each_row, for the walk without the short axis; `across` is that axis. They and
// `data` have an entry for each input, and then for out.
#include "families/common/kernels/cpu_interleave.hpp"
#include "families/copy/kernels/cpu/mapper.hpp"

using given::Inputs;    // a List of Input
using given::kHasGaps;  // whether any pitch is over kLength
using given::kLength;
using given::kOut;      // out's entry, which is the number of inputs
using given::kPitches;  // from one row of each tensor to the next, if it is shuffled; else 0
using given::kUnroll;   // 1 if the expression is too long to repeat
using given::Out;

template <class In>
class NarrowInput {
  using T = typename In::Type;
  static constexpr int kPitch = kPitches[In::kNumber];

 public:
  ACCY_FN NarrowInput(const Args& args, Index start)
      : first_(In::in(args.data) + start),
        row_step_(args.plane.strides[In::kNumber][1]),
        column_step_(args.across.strides[In::kNumber][0]) {}

  // Begins the group of kWidth rows from that one on.
  ACCY_FN void move_to(Index row) {
    row_ = row;
    if constexpr (kPitch > 0) {
      load_columns(columns_, reinterpret_cast<const Raw<T>*>(first_) + row * kPitch);
    }
  }

  ACCY_FN auto column(int c) const {
    if constexpr (kPitch > 0) {
      return casts::between<typename In::Value, T>(columns_[c]);
    } else {
      return Reader<In>(first_ + c * column_step_, row_step_).template at<kWidth>(row_);
    }
  }

  ACCY_FN auto single_row(Index row) const {
    return Reader<In, Reading::strided>(first_ + row * row_step_, column_step_);
  }

 private:
  Vec<Raw<T>, kWidth> columns_[greater(kPitch, 1)];
  typename In::Pointer first_;
  Index row_step_;
  Index column_step_;
  Index row_ = 0;
};

template <class... In>
ACCY_FN void map_narrow(const Args& args, Raw<Out>* out, Index rows, NarrowInput<In>... inputs) {
  const Index column_step = args.across.strides[kOut][0];
  Index row = 0;
#pragma nounroll
  for (; row + kWidth + kHasGaps <= rows; row += kWidth) {
    (inputs.move_to(row), ...);
    Vec<Raw<Out>, kWidth> results[kLength];
#pragma unroll(kUnroll > 1 ? kLength : 1)
    for (int c = 0; c < kLength; ++c) results[c] = Formula::of<kWidth>(inputs.column(c)...);
    if constexpr (kPitches[kOut] > 0) {
      store_columns(results, out + row * kLength);
    } else {
#pragma unroll
      for (int c = 0; c < kLength; ++c) store(out + c * column_step + row, results[c]);
    }
  }
#pragma nounroll
  for (; row < rows; ++row) {
    Mapper::map_elements(out + row * args.plane.strides[kOut][1], column_step, kLength,
                         inputs.single_row(row)...);
  }
}

template <class... In>
ACCY_FN void map_all(const Host& host, const Args& shared, List<In...> /*inputs*/) {
  for_each_row<false>(host, shared, [](const Args& args, auto start, Index /*row*/, Index count) {
    map_narrow(args, static_cast<Raw<Out>*>(args.data[kOut]) + start(kOut), count,
               NarrowInput<In>(args, start(In::kNumber))...);
  });
}

ACCY_KERNEL() { map_all(host, args, Inputs{}); }
