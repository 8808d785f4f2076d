// Gather, TakeAlongAxis and Compact, the ops that select parts of a tensor. The first two have the
// same kernels, with which Compact too moves long rows on CUDA. `runs/` has RunLengthEncode.
#include <limits>

#include "families/common/indices.hpp"
#include "families/common/types.hpp"
#include "families/gather/problem.hpp"

namespace accy::gathering {
namespace {

// Gather and TakeAlongAxis select by indices, and differ only in the shape of the result.

Dims result_shape(const Gather& op, const Layout& x, const Layout& indices) {
  return gathered_shape(x.shape, indices.shape, axis_of(op, x));
}

Dims result_shape(const TakeAlongAxis& op, const Layout& x, const Layout& indices) {
  const int axis = axis_of(op, x);
  if (indices.rank() != x.rank()) {
    refuse("indices must have as many axes as x: x is {}, indices is {}", x, indices);
  }
  const std::optional<Dims> shape = broadcast_shapes(first_along(x, axis).shape, indices.shape);
  if (!shape) {
    refuse("all axes but {} must broadcast together: x is {}, indices is {}", axis, x, indices);
  }
  return *shape;
}

template <Indexed Op>
std::vector<Role> roles(const Op& /*op*/, std::size_t tensors) {
  if (tensors != 3) refuse("takes 3 tensors, x, indices and out, not {}", tensors);
  return {{.name = "x"},
          {.name = "indices", .constrained = true},
          {.name = "out", .access = Role::Access::write}};
}

template <Indexed Op>
void check(const Op& op, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  const Layout& indices = tensors[1];
  const Dims shape = result_shape(op, x, indices);
  expect_index_type("indices", indices);
  expect_no_imaginary_loss("x", x, "out", tensors[2]);
  if (tensors[2].shape != shape) {
    refuse("out must have the shape {}: x is {}, indices is {}, out is {}", shape, x, indices,
           tensors[2]);
  }
}

template <Indexed Op>
Problem analyze(const Op& op, Request& request) {
  // The CPU checks the indices as one run.
  if (!request.device.is_cuda()) stage_unless_contiguous(request, GatherShape::kIndices);
  return problem_of(GatherShape(op, request.device, request.operands));
}

template <Indexed Op>
std::vector<Layout> outputs(const Op& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 2) refuse("takes 2 inputs, x and indices, not {}", inputs.size());
  const Layout& x = inputs[0];
  return {Layout::row_major(dtype.value_or(decoded_type(x.dtype)), result_shape(op, x, inputs[1]))};
}

template <Indexed Op>
void check_data(const Op& op, std::span<const Layout> tensors, std::size_t input,
                const Tensor& values) {
  const Layout& x = tensors[GatherShape::kX];
  if (input == GatherShape::kIndices) check_indices(values, "x", x, axis_of(op, x));
}

// Compact selects the rows that a mask keeps, and counts them.

// Out is updated, not written: its rows past the count stay as they were.
std::vector<Role> roles(const Compact& /*op*/, std::size_t tensors) {
  if (tensors != 4) refuse("takes 4 tensors, x, mask, out and count, not {}", tensors);
  return {{.name = "x"},
          {.name = "mask", .constrained = true},
          {.name = "out", .access = Role::Access::update},
          {.name = "count", .access = Role::Access::write}};
}

void check(const Compact& /*op*/, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  const Layout& count = tensors[3];
  if (x.rank() == 0) refuse("x must have an axis of rows, and is {}", x);
  if (tensors[1].shape != Dims{x.shape[0]}) {
    refuse("mask must have one axis, with an element for each row: x is {}, mask is {}", x,
           tensors[1]);
  }
  if (tensors[2].shape != x.shape)
    refuse("out must have x's shape: x is {}, out is {}", x, tensors[2]);
  expect_no_imaginary_loss("x", x, "out", tensors[2]);
  expect_kinds("mask", tensors[1], kRealKinds);
  if (count.size() != 1 || (count.dtype != DType::i32 && count.dtype != DType::i64)) {
    refuse("count must be one i32 or i64, and is {}", count);
  }
  if (count.dtype == DType::i32 && x.shape[0] > std::numeric_limits<std::int32_t>::max()) {
    refuse("count is {}, which cannot count the {} rows of x", count, x.shape[0]);
  }
}

Problem analyze(const Compact& /*op*/, Request& request) {
  // The CPU counts the mask in vectors.
  const Operand& mask = request.operands[1];
  if (!request.device.is_cuda() && mask.size() > 1 && mask.strides[0] != 1) {
    request.stage(1, Layout::row_major(DType::boolean, mask.shape));
  }
  return problem_of(CompactShape(request));
}

std::vector<Layout> outputs(const Compact& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 2) refuse("takes 2 inputs, x and mask, not {}", inputs.size());
  return {Layout::row_major(dtype.value_or(inputs[0].dtype), inputs[0].shape),
          Layout::row_major(DType::i64, {})};
}

std::vector<Dims> labels(const TakeAlongAxis& op, std::span<const Layout> tensors) {
  const int rank = tensors[0].rank();
  return {labels_from_end(rank, {{axis_of(op, tensors[0]) - rank, 'n'}}), labels_from_end(rank)};
}

std::vector<Dims> labels(const Compact& /*op*/, std::span<const Layout> tensors) {
  const Dims x = labels_from_end(tensors[0].rank());
  return {x, {x[0]}};
}

}  // namespace

const Family* make_gather_family() {
  return new FamilyOf<Gather>({.summary = "The parts of x that indices select along an axis",
                               .grid = "f32:65536xN i64:M --grid M=16..16384,N=1..1024",
                               .kinds = kNumberKinds | kQuantizedKinds},
                              {roles, check, analyze, outputs, labels_of_any_shapes<2>, check_data},
                              gather_testing());
}

const Family* make_take_along_axis_family() {
  return new FamilyOf<TakeAlongAxis>(
      {.summary = "The elements of x that indices select within each row along an axis",
       .grid = "f32:MxN i64:MxN --grid M=1..4096,N=16..4096",
       .kinds = kNumberKinds},
      {roles, check, analyze, outputs, labels, check_data}, take_along_axis_testing());
}

const Family* make_compact_family() {
  return new FamilyOf<Compact>({.summary = "The rows of x where mask is not zero, and their count",
                                .grid = "f32:M bool:M --grid M=1024..16777216",
                                .kinds = kNumberKinds},
                               {roles, check, analyze, outputs, labels}, compact_testing());
}

}  // namespace accy::gathering
