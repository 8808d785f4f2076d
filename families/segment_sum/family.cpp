// SegmentSum and SegmentReduce: totals of consecutive rows, between offsets.
#include "families/segment_sum/problem.hpp"

namespace accy::segments {
namespace {

Dims summed_shape(const Layout& x, const Layout& offsets) {
  if (x.rank() == 0) refuse("x must have an axis to sum along, and is {}", x);
  if (offsets.rank() != 1 || offsets.size() == 0) {
    refuse("offsets must have one axis, with one more element than there are segments, and is {}",
           offsets);
  }
  Dims shape = x.shape;
  shape[0] = offsets.size() - 1;
  return shape;
}

template <class Op>
std::vector<Role> roles(const Op& /*op*/, std::size_t tensors) {
  if (tensors != 3) refuse("takes 3 tensors, x, offsets and out, not {}", tensors);
  return {{.name = "x"},
          {.name = "offsets", .constrained = true},
          {.name = "out", .access = Role::Access::write}};
}

template <class Op>
void check(const Op& op, std::span<const Layout> tensors) {
  const Layout& offsets = tensors[1];
  const Dims shape = summed_shape(tensors[0], offsets);
  expect_index_type("offsets", offsets);
  expect_no_imaginary_loss("x", tensors[0], "out", tensors[2]);
  if (tensors[2].shape != shape) {
    refuse("out must have the shape {}: x is {}, offsets is {}, out is {}", shape, tensors[0],
           offsets, tensors[2]);
  }
  const SegmentReduce reduction = reduction_of(op);
  if (!combiner_of(reduction, tensors[0].dtype, tensors[2].dtype).has_identity &&
      shape[0] > tensors[0].shape[0] && tensors[2].size() != 0) {
    refuse("combine {} needs an identity, since a segment must be empty: x is {}, offsets is {}",
           in_quotes(reduction.combine), tensors[0], offsets);
  }
}

template <class Op>
Problem analyze(const Op& op, Request& request) {
  const Operand& offsets = request.operands[1];
  if (!request.device.is_cuda() && offsets.strides[0] != 1) {
    request.stage(1, Layout::row_major(offsets.dtype, offsets.shape));
  }
  // A complex sum is two real ones, unless it has an identity whose parts may differ.
  const SegmentReduce reduction = reduction_of(op);
  const DType output = request.operands[2].dtype;
  const bool by_parts = is_complex(output) && trimmed(reduction.identity).empty() &&
                        classify_combine(reduction.combine) == Combine::sum;
  return problem_of(Shape(reduction, by_parts ? in_parts(request) : request));
}

template <class Op>
std::vector<Layout> outputs(const Op& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 2) refuse("takes 2 inputs, x and offsets, not {}", inputs.size());
  const DType usual = combined_type(classify_combine(reduction_of(op).combine), inputs[0].dtype);
  return {Layout::row_major(dtype.value_or(usual), summed_shape(inputs[0], inputs[1]))};
}

template <class Op>
void check_data(const Op& op, std::span<const Layout> tensors, std::size_t input,
                const Tensor& values) {
  if (input != 1) return;
  const Index rows = tensors[0].shape[0];
  const Combiner combiner = combiner_of(reduction_of(op), tensors[0].dtype, tensors[2].dtype);
  for (Index at = 0, previous = 0; at < values.size(); ++at) {
    const auto offset = load_at(values, {&at, 1}).as<Index>();
    if (offset < 0 || offset > rows) {
      refuse_data("offsets holds {} at position {}, but x has {} rows", offset, at, rows);
    }
    if (offset < previous) {
      refuse_data("offsets holds {} at position {}, which is less than the {} before it", offset,
                  at, previous);
    }
    if (at > 0 && offset == previous && !combiner.has_identity) {
      refuse_data("segment {} is empty, but combine has no identity", at - 1);
    }
    previous = offset;
  }
}

}  // namespace

const Family* make_segment_sum_family() {
  return new FamilyOf<SegmentSum>(
      {.summary = "Sums of the rows of x between neighbouring offsets",
       .grid = "f32:M i64:N --grid M=1024..4194304,N=16..65536",
       .kinds = kNumberKinds},
      {roles, check, analyze, outputs, labels_of_any_shapes<2>, check_data}, segment_sum_testing());
}

const Family* make_segment_reduce_family() {
  return new FamilyOf<SegmentReduce>(
      {.summary = "Totals of the rows of x between neighbouring offsets, by any operator",
       .grid = "f32:M i64:N --combine max --grid M=1024..4194304,N=16..65536",
       .kinds = kNumberKinds},
      {roles, check, analyze, outputs, labels_of_any_shapes<2>, check_data},
      segment_reduce_testing());
}

}  // namespace accy::segments
