// A call with its tensors indexed by label. Diagonals are taken, and axes of size 1 are gone.
#pragma once

#include "accy/ops/einsum.hpp"
#include "families/common/definition.hpp"
#include "families/einsum/equation.hpp"
#include "families/einsum/network.hpp"

namespace accy::einsum {

// A tensor's layout, whatever the order of its axes.
struct View {
  DType dtype = DType::f32;
  Labels labels = 0;
  Dims strides{};  // by label; 0 for those that it lacks

  // Some of its labels, outermost in memory first.
  Dims order(Labels some) const;
  Dims order() const { return order(labels); }

  bool operator==(const View&) const = default;
};

// Labels that step through memory like one axis.
struct Run {
  Labels labels = 0;
  Index size = 1;
  int innermost = -1;

  Index stride_in(const View& view) const { return innermost < 0 ? 0 : view.strides[innermost]; }
};

struct Contraction {
  Contraction(const Equation& equation, std::span<const Operand> operands);

  Dims sizes;
  std::vector<View> inputs;
  View out;
  std::vector<Dims> axes;  // the label of each axis of each input, and then of out
  Dims twin_of;            // of each input: an earlier one that starts at the same address, or -1
  Index terms = 1;         // in the sum for one element of out, or kMaxBytes if there are more
  DType accumulator = DType::f32;  // the type of every intermediate
  // Labels that only one operand has are summed before it is multiplied, so here it lacks them.
  Network network;

  // Whether the result is a sum of no terms. The network is then of no use.
  bool sums_nothing() const;

  // The inputs, and then out.
  const View& tensor(int index) const { return index < std::ssize(inputs) ? inputs[index] : out; }
  // Of their distinct elements.
  double tensor_bytes() const;

  // The first slice of it, in which the labels have these sizes. `terms` stays.
  Contraction slice(const Dims& extents) const;

  View dense(DType dtype, const Dims& order) const;
  Layout layout(const View& view, const Dims& order) const;
  // Cuts `labels` into the fewest runs that both views have, innermost in the first view first.
  std::vector<Run> runs(Labels labels, const View& first, const View& second) const;
};

// NumPy's result_type.
DType common_type(std::span<const Layout> operands);
// The same, but that integers stay integers for an integer output.
DType product_type(std::span<const Layout> operands, DType out);

// `symmetric` says whether a step is a matrix times its own transpose.
ProblemKey key_of(const Equation& equation, const Request& request, bool symmetric);

Dims concatenated(std::initializer_list<Dims> orders);
Dims filtered(const Dims& order, Labels labels);

Testing<Einsum> einsum_testing();

}  // namespace accy::einsum
