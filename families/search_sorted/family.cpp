// SearchSorted: its tensors, checks and outputs.
#include "families/search_sorted/problem.hpp"

namespace accy::searching {
namespace {

Dims result_shape(const Layout& sorted, const Layout& x) {
  if (sorted.rank() == 0) refuse("sorted must have an axis, and is {}", sorted);
  const std::optional<Dims> shape = broadcast_shapes(row_starts(sorted).shape, x.shape);
  if (!shape) {
    refuse("all axes but the last must broadcast together: sorted is {}, x is {}", sorted, x);
  }
  return *shape;
}

std::vector<Role> roles(const SearchSorted& /*op*/, std::size_t tensors) {
  if (tensors != 3) refuse("takes 3 tensors, sorted, x and out, not {}", tensors);
  // Any x is valid, but one drawn from its whole type falls past a row's ends, which is too quick.
  return {{.name = "sorted", .constrained = true},
          {.name = "x", .constrained = true},
          {.name = "out", .access = Role::Access::write}};
}

void check(const SearchSorted& /*op*/, std::span<const Layout> tensors) {
  const Layout& sorted = tensors[0];
  const Layout& out = tensors[2];
  if (const Dims shape = result_shape(sorted, tensors[1]); out.shape != shape) {
    refuse("out must have the shape {}: sorted is {}, x is {}, out is {}", shape, sorted,
           tensors[1], out);
  }
  expect_index_type("out", out);
  if (out.dtype == DType::i32 && !std::in_range<std::int32_t>(sorted.shape[sorted.rank() - 1])) {
    refuse("out must be i64 for rows this long: sorted is {}, out is {}", sorted, out);
  }
}

Problem analyze(const SearchSorted& op, Request& request) { return problem_of(Shape(op, request)); }

std::vector<Layout> outputs(const SearchSorted& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 2) refuse("takes 2 inputs, sorted and x, not {}", inputs.size());
  return {Layout::row_major(dtype.value_or(DType::i64), result_shape(inputs[0], inputs[1]))};
}

std::vector<Dims> labels(const SearchSorted& /*op*/, std::span<const Layout> tensors) {
  return {labels_from_end(tensors[0].rank(), {{-1, 'n'}}), labels_from_end(tensors[1].rank())};
}

}  // namespace

const Family* make_search_sorted_family() {
  return new FamilyOf<SearchSorted>(
      {.summary = "Where each element of x belongs in the rows of sorted",
       .grid = "i64:N i64:M --grid N=16..4194304,M=16..1048576"},
      {roles, check, analyze, outputs, labels}, search_sorted_testing());
}

}  // namespace accy::searching
