#include "families/reduce/problem.hpp"

#include <cstdlib>
#include <limits>
#include <numeric>

namespace accy::reducing {
namespace {

// The user's identity is the result for no elements, and nothing else. Kernels may pad with the
// named operators' own; that of a sum is -0, since 0 + -0 would lose the sign.
Combiner combiner_for(const Request& request) {
  const auto reduce = decode<Reduce>(request.op);
  const auto with = [&](std::string_view identity) {
    return Combiner(reduce.combine, identity, request.operands[0].dtype, request.operands[1].dtype);
  };
  if (request.operands[0].size() == 0) return with(reduce.identity);
  Combiner own = with("");
  if (!own.is_float_sum()) return own;
  return with(is_complex(own.accumulator) ? "-complex(0, 0)" : "-0");
}

// By x's strides, largest first. A broadcast axis goes outermost, to leave a contiguous one inside.
void sort_for_memory(std::vector<int>& axes, const Dims& strides) {
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) {
    return strides[axis] == 0 ? std::numeric_limits<Index>::max() : strides[axis];
  });
}

// Runs of `size` elements that lie `step` apart.
double run_traffic(const Shape& shape, Index size, Index step, Index line) {
  const Index element = bytes_of(shape.in_type);
  const Index run = std::max(size * std::min(std::abs(step) * element, line), line);
  return shape.elements() * double(run) / double(std::max<Index>(size, 1)) +
         double(shape.outputs() * bytes_of(shape.out_type));
}

}  // namespace

ReducedAxes::ReducedAxes(const Reduce& reduce, const Layout& x)
    : is_reduced(x.shape.size(), reduce.axes.empty()) {
  for (const Index listed : reduce.axes) {
    const int axis = normalize_axis(listed, x, "x");
    if (is_reduced[axis]) refuse("axes is {}, which names axis {} twice", reduce.axes, axis);
    is_reduced[axis] = true;
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!is_reduced[axis]) dropped.push_back(x.shape[axis]);
    kept.push_back(is_reduced[axis] ? 1 : x.shape[axis]);
    total.push_back(is_reduced[axis] ? x.shape[axis] : 1);
  }
}

Shape::Shape(const Request& request, const std::vector<bool>& is_reduced)
    : device(request.device),
      in_type(request.operands[0].dtype),
      out_type(request.operands[1].dtype),
      combiner(combiner_for(request)),
      in_order(why_in_order(decode<Reduce>(request.op).combine, in_type, out_type, device)) {
  const Operand& input = request.operands[0];
  const Operand& output = request.operands[1];

  Walk all{.sizes = {}, .strides = {{}, {}}};
  std::vector<int> kept_axes;
  std::vector<int> totalled_axes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const std::size_t out_axis = output.rank() == input.rank() ? axis : kept_axes.size();
    const Index size = input.shape[axis];
    Dims steps{input.size() == 0 ? 0 : input.strides[axis],
               is_reduced[axis] ? 0 : output.strides[out_axis]};
    if (steps[kX] < 0 && (!is_reduced[axis] || combiner.commutative())) {
      x.offset += (size - 1) * steps[kX] * bytes_of(in_type);
      out.offset += (size - 1) * steps[kOut] * bytes_of(out_type);
      steps = {-steps[kX], -steps[kOut]};
    }
    all.append(size, steps);
    (is_reduced[axis] ? totalled_axes : kept_axes).push_back(axis);
  }
  sort_for_memory(kept_axes, all.strides[kX]);
  if (combiner.commutative()) sort_for_memory(totalled_axes, all.strides[kX]);
  kept = all.pick(kept_axes).merged();
  reduced = input.size() == 0 ? Walk{{0}, {{0}}} : all.pick(totalled_axes).merged();
  reduced.strides.resize(1);
  alignment = row_alignment(input, x.offset, {});
}

bool Shape::aligned() const {
  Index common = alignment;
  int contiguous_axes = 0;
  for (const Walk* walk : {&kept, &reduced}) {
    for (int axis = 0; axis < walk->rank(); ++axis) {
      const Index stride = walk->strides[kX][axis];
      const bool contiguous = stride == 1 && axis == walk->rank() - 1;
      if (!contiguous) common = std::gcd(common, stride);
      contiguous_axes += contiguous;
    }
  }
  return contiguous_axes == 1 && common * bytes_of(in_type) >= 16;
}

double Shape::traffic_along(Index line) const {
  // Short totals that lie end to end share their lines.
  const bool packed = reduced.rank() == 1 && column_step(kX) == run() * std::abs(run_step());
  return run_traffic(*this, packed ? run() * columns() : run(), run_step(), line);
}

double Shape::traffic_across(Index line) const {
  const bool packed = std::abs(run_step()) == columns() * column_step(kX);
  return run_traffic(*this, packed ? run() * columns() : columns(), column_step(kX), line);
}

ProblemKey Shape::key() const {
  const std::string_view layout = has_contiguous_runs()      ? "inner"
                                  : has_contiguous_columns() ? "outer"
                                                             : "strided";
  const Index contiguous = layout == "inner" ? run() : layout == "outer" ? columns() : 1;
  return {
      .operation = formatted("out={} combine={} layout={} aligned={:d}", out_type,
                             combiner.combine.canonical(), layout, device.is_cuda() && aligned()),
      .dtype = in_type,
      .extents = {outputs(), length(), contiguous},
      .weights = {1, 1, 0.5}};
}

KernelBuilder Shape::kernel(std::string_view file) const {
  KernelBuilder builder(device, file);
  combiner.define_in(builder);
  const auto element = [&](std::string_view name, DType dtype, bool partial) {
    if (!partial) return void(builder.type(name, dtype));
    builder.include("common/kernels/cuda_partial.cuh").code(formatted("using {} = Partial;", name));
  };
  element("In", in_type, reads_partials);
  element("Out", out_type, writes_partials);
  builder.flag("kAssociative", regroups()).pointer("x", "const In", x).pointer("out", "Out", out);
  return builder;
}

}  // namespace accy::reducing
