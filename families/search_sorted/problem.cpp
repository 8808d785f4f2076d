#include "families/search_sorted/problem.hpp"

namespace accy::searching {

Layout row_starts(const Layout& sorted) {
  if (sorted.rank() == 1) return {.dtype = sorted.dtype};
  Layout starts = sorted;
  starts.shape[sorted.rank() - 1] = 1;
  return starts;
}

Shape::Shape(const SearchSorted& op, const Request& request)
    : device(request.device),
      sorted(request.operands[0]),
      x(request.operands[1]),
      out(request.operands[2]),
      right(op.right),
      compared(compared_type(sorted.dtype, x.dtype)),
      length(sorted.shape[sorted.rank() - 1]),
      step(length > 1 ? sorted.strides[sorted.rank() - 1] : 1) {
  const std::array strides{*broadcast_strides(row_starts(sorted), out.shape),
                           *broadcast_strides(x, out.shape), out.strides};
  Dims row_sizes = out.shape;
  Dims query_sizes = out.shape;
  for (int axis = 0; axis < out.rank(); ++axis) {
    (strides[0][axis] == 0 ? row_sizes : query_sizes)[axis] = 1;
  }
  rows = fold(row_sizes, strides);
  queries = fold(query_sizes, strides);
}

ProblemKey Shape::key() const {
  return {.operation = formatted("x={} out={} contiguous={:d}", x.dtype, out.dtype, step == 1),
          .dtype = sorted.dtype,
          .extents = {rows.count(), std::max<Index>(length, 1), queries.count()}};
}

KernelBuilder Shape::kernel(std::string_view file) const {
  KernelBuilder builder(device, file);
  builder.type("Sorted", sorted.dtype)
      .type("In", x.dtype)
      .type("Key", compared)
      .type("Out", out.dtype)
      .pointer("sorted", "const Sorted", BufferRef::of_operand(0))
      .pointer("x", "const In", BufferRef::of_operand(1))
      .pointer("out", "Out", BufferRef::of_operand(2))
      .index("right", right)
      .index("length", length)
      .index("step", step)
      .padded_walk("rows", rows);
  return builder;
}

}  // namespace accy::searching
