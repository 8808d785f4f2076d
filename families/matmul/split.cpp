#include "families/matmul/split.hpp"

#include "families/common/types.hpp"
#include "families/matmul/cpu/general.hpp"
#include "families/matmul/cuda/general.hpp"

namespace accy::matmul {
namespace {

// The CPU reads whole vectors of sums.
constexpr Index kSlackBytes = 64;

// Slices of a multiple of this keep the factors' alignment, and fill whole stages, vectors and
// blocks of weights.
Index slice_step(const Shape& shape) {
  if (shape.has_quantized()) return 256;
  return std::min(bytes_of(shape.a.dtype), bytes_of(shape.b.dtype)) == 1 ? 128 : 64;
}

// Makes the innermost batch axis one of this stride, in place of a lone axis of size 1.
void append_axis(Dims& strides, bool replaces, Index stride) {
  if (replaces) strides = {};
  strides.push_back(stride);
}

// The second launch's problem: factor a is the sums of `slices`, with the slice as its depth.
// Factor b is not read. Its form says whether their columns are the parts of complex numbers.
Shape reduction_of(const Shape& shape, const Shape& slices) {
  Shape result = shape;
  result.sum = total_type(shape);
  result.a = slices.c;
  result.a.columns = result.slice = slices.batches() / shape.batches();
  result.a.column_stride = shape.c.rows * shape.c.columns;
  result.a.batch_strides = std::span(slices.c.batch_strides.data(), shape.batch.size());
  result.b = in_parts(result.a, /*conjugated=*/false);
  result.a = result.b;
  result.a.form = Form::real;
  result.a.rows = shape.c.rows;
  result.a.row_stride *= result.b.parts();
  return result;
}

}  // namespace

Shape sliced(const Shape& shape, Index slices, Program& program) {
  const DType stored = shape.has_complex_factor() ? complex_type(shape.sum) : shape.sum;
  Shape result{.device = shape.device,
               .batch = shape.batch,
               .a = shape.a,
               .b = shape.b,
               .slice = round_up(ceil_div(shape.k(), slices), slice_step(shape)),
               .depth_strides = shape.depth_strides,
               .part = shape.part,
               .sum = shape.sum,
               .accumulator = stored,
               .terms = shape.terms,
               .rounds = shape.rounds,
               .chains_vary = shape.chains_vary};
  const bool single = shape.batches() == 1;
  append_axis(result.batch, single, ceil_div(shape.k(), result.slice));
  append_axis(result.depth_strides, single, result.slice);
  append_axis(result.a.batch_strides, single, result.slice * shape.a.column_stride);
  append_axis(result.b.batch_strides, single, result.slice * shape.b.column_stride);

  const Index plane = shape.c.rows * shape.c.columns;
  if (double(shape.batches() * plane) * double(slices) > double(kMaxBytes)) {
    fail(ErrorCode::out_of_memory, "the sums of {} slices of k would not fit in memory", slices);
  }
  result.c = {.dtype = stored,
              .buffer = program.scratch(result.batches() * plane * bytes_of(stored) + kSlackBytes),
              .alignment = 16,
              .rows = shape.c.rows,
              .columns = shape.c.columns,
              .row_stride = shape.c.rows == 1 ? 0 : shape.c.columns,
              .column_stride = 1,
              .batch_strides = Layout::row_major(shape.sum, result.batch).strides};
  for (Index& stride : result.c.batch_strides) stride *= plane;
  return result;
}

double reduction_ns(const Shape& shape, const Shape& slices) {
  const Shape second = reduction_of(shape, slices);
  return shape.device.is_cuda() ? CudaGeneral{.reduces = true}.predict(second)
                                : CpuGeneral{.reduces = true}.predict(second);
}

void reduce_slices(const Shape& shape, const Shape& slices, Program& program) {
  const Shape second = reduction_of(shape, slices);
  shape.device.is_cuda() ? CudaGeneral{.reduces = true}.launch(second, program)
                         : CpuGeneral{.reduces = true}.launch(second, program);
}

}  // namespace accy::matmul
