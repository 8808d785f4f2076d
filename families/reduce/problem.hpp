// A call of Reduce as its algorithms see it: a walk over the totals, and one over the elements of
// each.
#pragma once

#include "accy/ops/reduce.hpp"
#include "families/common/combiner.hpp"
#include "families/common/definition.hpp"
#include "families/common/parts.hpp"
#include "families/common/types.hpp"

namespace accy::reducing {

// Which axes of x are totalled over, and the shapes that follow.
struct ReducedAxes {
  // Refuses axes that x lacks, and repeats.
  ReducedAxes(const Reduce& reduce, const Layout& x);

  Index length() const { return Layout{.shape = total}.size(); }

  std::vector<bool> is_reduced;
  Dims dropped;  // without the reduced axes
  Dims kept;     // with them as 1
  Dims total;    // with the others as 1: the elements of one total
};

struct Shape {
  static constexpr int kX = 0;
  static constexpr int kOut = 1;

  Shape(const Request& request, const std::vector<bool>& is_reduced);

  DeviceInfo device;
  DType in_type;
  DType out_type;
  // Unless the totals are empty, its identity is the named operator's own, and changes no bit.
  Combiner combiner;
  std::string_view in_order;  // why elements may not be joined in groups; empty if they may
  // A split product on CUDA passes mantissas and exponents from its first launch to its second.
  bool reads_partials = false;
  bool writes_partials = false;
  BufferRef x = BufferRef::of_operand(0);
  BufferRef out = BufferRef::of_operand(1);
  // Over the totals, in x and out, with x's smallest stride innermost.
  Walk kept;
  // Over the elements of one total, in x: likewise if they commute, and else in row-major order.
  Walk reduced;
  // Of x's start, in elements.
  Index alignment = 1;

  Index outputs() const { return kept.count(); }
  Index length() const { return reduced.count(); }
  double elements() const { return double(outputs()) * double(length()); }
  DType accumulator() const { return arithmetic_type(combiner.accumulator); }

  // The innermost axes: a run of one total's elements, and neighbouring totals.
  Index run() const { return reduced.sizes[reduced.rank() - 1]; }
  Index run_step() const { return reduced.strides[kX][reduced.rank() - 1]; }
  Index columns() const { return kept.sizes[kept.rank() - 1]; }
  Index column_step(int tensor) const { return kept.strides[tensor][kept.rank() - 1]; }
  bool has_contiguous_runs() const { return run() > 1 && run_step() == 1; }
  bool has_contiguous_columns() const { return columns() > 1 && column_step(kX) == 1; }
  // Whether that contiguous axis of x always starts on 16 bytes.
  bool aligned() const;

  // The bytes that memory moves, `line` at a time, for accesses that follow runs or columns.
  double traffic_along(Index line) const;
  double traffic_across(Index line) const;

  bool regroups() const { return in_order.empty(); }
  std::string unfit_to_regroup() const { return std::string(in_order); }

  ProblemKey key() const;
  // With what the combiner defines, In, Out, kAssociative and both pointers.
  KernelBuilder kernel(std::string_view file) const;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

Testing<Reduce> reduce_testing();

}  // namespace accy::reducing
