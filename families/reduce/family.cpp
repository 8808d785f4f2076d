// Reduce: totals over any set of axes. Kernels take every layout.
#include "families/reduce/problem.hpp"

namespace accy::reducing {
namespace {

std::vector<Role> roles(const Reduce& /*op*/, std::size_t tensors) {
  if (tensors != 2) refuse("takes 2 tensors, x and out, not {}", tensors);
  return {{.name = "x"}, {.name = "out", .access = Role::Access::write}};
}

void check(const Reduce& reduce, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  const Layout& out = tensors[1];
  const ReducedAxes axes(reduce, x);
  if (out.shape != axes.dropped && out.shape != axes.kept) {
    refuse("out must have the shape {} or {}: x is {}, axes is {}, out is {}", axes.dropped,
           axes.kept, x, reduce.axes, out);
  }
  expect_no_imaginary_loss("x", x, "out", out);
  const Combiner combiner(reduce.combine, reduce.identity, x.dtype, out.dtype);
  if (x.size() == 0 && out.size() != 0 && !combiner.has_identity) {
    refuse("combine {} needs an identity to total an empty axis: x is {}",
           in_quotes(reduce.combine), x);
  }
}

Problem analyze(const Reduce& reduce, Request& request) {
  const Operand& x = request.operands[0];
  std::vector<bool> is_reduced = ReducedAxes(reduce, x).is_reduced;
  // An empty total is the identity, whose parts may differ.
  if (x.size() == 0 || !sums_in_parts(reduce.combine, request)) {
    return problem_of(Shape(request, is_reduced));
  }
  const Request parts = in_parts(request);
  is_reduced.resize(parts.operands[0].rank());
  return problem_of(Shape(parts, is_reduced));
}

std::vector<Layout> outputs(const Reduce& reduce, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
  const DType usual = combined_type(classify_combine(reduce.combine), inputs[0].dtype);
  return {Layout::row_major(dtype.value_or(usual), ReducedAxes(reduce, inputs[0]).dropped)};
}

std::vector<Dims> labels(const Reduce& op, std::span<const Layout> tensors) {
  const bool keeps_axes = tensors[1].rank() == tensors[0].rank();
  if (!keeps_axes) return distinct_labels(tensors.first(1));
  std::vector<Dims> all = labels_of_one_shape(op, tensors);
  const ReducedAxes axes(op, tensors[0]);
  for (int axis = 0; axis < tensors[0].rank(); ++axis) {
    if (axes.is_reduced[axis]) all[1][axis] = kUnitLabel;
  }
  return all;
}

}  // namespace

const Family* make_reduce_family() {
  return new FamilyOf<Reduce>(
      {.summary = "Totals of x over some axes",
       .grid = "f32:RxN --axes 1 --grid R=1..65536,N=8..16777216,RN=1024..16777216\n"
               "f32:NxC --axes 0 --grid C=2..65536,N=8..1048576,NC=1024..16777216",
       .kinds = kNumberKinds},
      {roles, check, analyze, outputs, labels}, reduce_testing());
}

}  // namespace accy::reducing
