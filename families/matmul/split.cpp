#include "families/matmul/split.hpp"

#include <algorithm>

namespace accy::matmul {
namespace {

// Slices of a multiple of this keep the factors' alignment, and fill whole stages and vectors.
constexpr Index kSliceStep = 64;
// The CPU reads whole vectors of sums.
constexpr Index kSlackBytes = 64;

// Makes the innermost batch axis one of this stride, in place of a lone axis of size 1.
void append_axis(Dims& strides, bool replaces, Index stride) {
  if (replaces) strides = {};
  strides.push_back(stride);
}

}  // namespace

Shape sliced(const Shape& shape, Index slices, Program& program) {
  Shape result{.device = shape.device,
               .batch = shape.batch,
               .a = shape.a,
               .b = shape.b,
               .slice = round_up(ceil_div(shape.k(), slices), kSliceStep),
               .depth_strides = shape.depth_strides,
               .part = shape.part,
               .accumulator = shape.accumulator};
  const bool single = shape.batches() == 1;
  append_axis(result.batch, single, ceil_div(shape.k(), result.slice));
  append_axis(result.depth_strides, single, result.slice);
  append_axis(result.a.batch_strides, single, result.slice * shape.a.column_stride);
  append_axis(result.b.batch_strides, single, result.slice * shape.b.column_stride);

  const Index plane = shape.m() * shape.n();
  result.c = {.dtype = shape.accumulator,
              .buffer = program.scratch(result.batches() * plane * bytes_of(shape.accumulator) +
                                        kSlackBytes),
              .alignment = 16,
              .rows = shape.m(),
              .columns = shape.n(),
              .row_stride = shape.m() == 1 ? 0 : shape.n(),
              .column_stride = 1,
              .batch_strides = Layout::row_major(shape.accumulator, result.batch).strides};
  for (Index& stride : result.c.batch_strides) stride *= plane;
  return result;
}

Shape gathered(const Shape& shape, const Shape& slices) {
  Shape result = shape;
  result.a = slices.c;
  result.a.columns = result.slice = slices.batches() / shape.batches();
  result.a.column_stride = shape.m() * shape.n();
  result.a.batch_strides = std::span(slices.c.batch_strides.data(), shape.batch.size());
  result.b = result.a;
  return result;
}

}  // namespace accy::matmul
