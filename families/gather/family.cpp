// Gather and Compact, the ops that select parts of a tensor. They are one family because, on CUDA,
// Compact moves long rows with Gather's kernel.
#include <limits>

#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/gather/problem.hpp"

namespace accy::gathering {
namespace {

// Gather selects by indices, as NumPy's take does.

std::vector<Role> roles(const Gather& /*op*/, std::size_t tensors) {
  if (tensors != 3) refuse("takes 3 tensors, x, indices and out, not {}", tensors);
  return {{.name = "x"},
          {.name = "indices", .constrained = true},
          {.name = "out", .access = Role::Access::write}};
}

void check(const Gather& op, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  const Layout& indices = tensors[1];
  const Dims shape = gathered_shape(x.shape, indices.shape, axis_of(op, x));
  expect_index_type("indices", indices);
  expect_no_imaginary_loss("x", x, "out", tensors[2]);
  if (tensors[2].shape != shape) {
    refuse("out must have the shape {}: x is {}, indices is {}, out is {}", shape, x, indices,
           tensors[2]);
  }
}

Problem analyze(const Gather& op, Request& request) {
  // The CPU checks the indices as one contiguous run.
  const Operand& indices = request.operands[GatherShape::kIndices];
  const Walk order = Walk{indices.shape, {indices.strides}}.merged();
  const bool contiguous = order.count() == 1 || order.strides[0] == Dims{1};
  if (!request.device.is_cuda() && !contiguous) {
    request.stage(GatherShape::kIndices, Layout::row_major(indices.dtype, indices.shape));
  }
  return problem_of(
      GatherShape(request.device, request.operands, axis_of(op, request.operands[0])));
}

std::vector<Layout> outputs(const Gather& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 2) refuse("takes 2 inputs, x and indices, not {}", inputs.size());
  const Layout& x = inputs[0];
  return {Layout::row_major(dtype.value_or(decoded_type(x.dtype)),
                            gathered_shape(x.shape, inputs[1].shape, axis_of(op, x)))};
}

void check_data(const Gather& op, std::span<const Layout> inputs, std::size_t input,
                const Tensor& values) {
  if (input != GatherShape::kIndices) return;
  const int axis = axis_of(op, inputs[GatherShape::kX]);
  const Index size = inputs[GatherShape::kX].shape[axis];
  Index position = 0;
  for_each_index(values.shape(), [&](const Dims& place) {
    const auto index = load_at(values, place).as<Index>();
    if (index < -size || index >= size) {
      refuse_data("indices holds {} at position {}, but axis {} of x has size {}", index, position,
                  axis, size);
    }
    ++position;
  });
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

}  // namespace

const Family* make_gather_family() {
  return new FamilyOf<Gather>({.summary = "The parts of x that indices select along an axis",
                               .grid = "f32:65536xN i64:M --grid M=16..16384,N=1..1024",
                               .kinds = kNumberKinds | kQuantizedKinds},
                              {roles, check, analyze, outputs, check_data}, gather_testing());
}

const Family* make_compact_family() {
  return new FamilyOf<Compact>({.summary = "The rows of x where mask is not zero, and their count",
                                .grid = "f32:M bool:M --grid M=1024..16777216",
                                .kinds = kNumberKinds},
                               {roles, check, analyze, outputs}, compact_testing());
}

}  // namespace accy::gathering
