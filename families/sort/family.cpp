// Sort, Argsort and TopK. The first two have the same fields and candidates, and differ only in
// their tensors. TopK is the first k of the stable sort, found without sorting the rest.
#include <limits>

#include "families/sort/problem.hpp"

namespace accy::sort {
namespace {

template <class Op>
int axis_of(const Op& op, const Layout& keys) {
  return normalize_axis(op.axis, keys, "keys");
}

// Refuses an output whose type cannot hold the positions along an axis of that length.
void check_positions(const Layout& indices, Index length) {
  expect_index_type("indices", indices);
  if (indices.dtype == DType::i32 && length - 1 > std::numeric_limits<std::int32_t>::max()) {
    refuse("indices is {}, but i32 cannot count an axis of {} keys; use i64", indices, length);
  }
}

std::vector<Role> roles(const Sort& /*op*/, std::size_t tensors) {
  constexpr auto kWrite = Role::Access::write;
  if (tensors == 2) return {{.name = "keys"}, {.name = "out", .access = kWrite, .in_place_of = 0}};
  if (tensors != 4) {
    refuse("takes 2 tensors, keys and out, or 4, keys, values, keys_out and values_out; not {}",
           tensors);
  }
  return {{.name = "keys"},
          {.name = "values"},
          {.name = "keys_out", .access = kWrite, .in_place_of = 0},
          {.name = "values_out", .access = kWrite, .in_place_of = 1}};
}

// A given type is that of the sorted keys.
std::vector<Layout> outputs(const Sort& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.empty() || inputs.size() > 2) {
    refuse("takes 1 input, keys, or 2, keys and values; not {}", inputs.size());
  }
  std::vector<Layout> layouts;
  for (const Layout& input : inputs) layouts.push_back(Layout::row_major(input.dtype, input.shape));
  if (dtype) layouts[0].dtype = *dtype;
  return layouts;
}

std::vector<Role> roles(const Argsort& /*op*/, std::size_t tensors) {
  if (tensors != 2) refuse("takes 2 tensors, keys and indices, not {}", tensors);
  return {{.name = "keys"}, {.name = "indices", .access = Role::Access::write}};
}

// Sort and Argsort share these two.
template <class Op>
void check_shapes(const Op& op, std::span<const Layout> tensors) {
  const std::vector<Role> names = roles(op, tensors.size());
  axis_of(op, tensors[0]);
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].shape != tensors[0].shape) {
      refuse("{0} must have the shape of keys: keys is {1}, {0} is {2}", names[i].name, tensors[0],
             tensors[i]);
    }
  }
}

template <class Op>
Problem analyze_rows(const Op& op, Request& request) {
  const Form form = form_of<Op>(request.operands.size());
  const Shape shape(request, form, axis_of(op, request.operands[0]), op.descending);
  Problem problem = problem_of(shape);
  if (!shape.gather) return problem;
  for (Candidate& candidate : problem.candidates) {
    candidate.lower = [sort = std::move(candidate.lower), gather = *shape.gather] {
      Program program = sort();
      program.steps.emplace_back(gather);
      return program;
    };
  }
  return problem;
}

void check(const Sort& op, std::span<const Layout> tensors) {
  if (is_complex(tensors[0].dtype)) {
    refuse("keys is {}, but complex numbers have no order; they can only be values", tensors[0]);
  }
  check_shapes(op, tensors);
  if (tensors.size() == 4) expect_no_imaginary_loss("values", tensors[1], "values_out", tensors[3]);
}

void check(const Argsort& op, std::span<const Layout> tensors) {
  check_shapes(op, tensors);
  check_positions(tensors[1], tensors[0].shape[axis_of(op, tensors[0])]);
}

std::vector<Layout> outputs(const Argsort& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes 1 input, keys, not {}", inputs.size());
  return {Layout::row_major(dtype.value_or(DType::i64), inputs[0].shape)};
}

// x's shape, with k along the axis. Refuses a bad axis or k.
Dims result_shape(const TopK& op, const Layout& x) {
  const int axis = normalize_axis(op.axis, x, "x");
  if (op.k < 0 || op.k > x.shape[axis]) {
    refuse("k must be from 0 to {}, the length of axis {} of x, which is {}; k is {}",
           x.shape[axis], axis, x, op.k);
  }
  Dims shape = x.shape;
  shape[axis] = op.k;
  return shape;
}

std::vector<Role> roles(const TopK& /*op*/, std::size_t tensors) {
  if (tensors != 3) refuse("takes 3 tensors, x, values and indices, not {}", tensors);
  return {{.name = "x"},
          {.name = "values", .access = Role::Access::write},
          {.name = "indices", .access = Role::Access::write}};
}

void check(const TopK& op, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  const Dims shape = result_shape(op, x);
  for (const int output : {1, 2}) {
    if (tensors[output].shape != shape) {
      refuse("{0} must have the shape {1}: x is {2}, k is {3}, {0} is {4}",
             output == 1 ? "values" : "indices", shape, x, op.k, tensors[output]);
    }
  }
  check_positions(tensors[2], x.shape[normalize_axis(op.axis, x, "x")]);
}

Problem analyze(const TopK& op, Request& request) {
  return problem_of(TopKShape(request, op, normalize_axis(op.axis, request.operands[0], "x")));
}

// A given type is that of the values.
std::vector<Layout> outputs(const TopK& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
  const Dims shape = result_shape(op, inputs[0]);
  return {Layout::row_major(dtype.value_or(inputs[0].dtype), shape),
          Layout::row_major(DType::i64, shape)};
}

}  // namespace

const Family* make_sort_family() {
  return new FamilyOf<Sort>({.summary = "Sort keys along an axis, and values with them if given",
                             .grid = "f32:RxN --grid R=1..65536,N=8..16777216,RN=1024..16777216",
                             .kinds = kNumberKinds},
                            {roles, check, analyze_rows<Sort>, outputs, labels_of_one_shape},
                            sort_testing());
}

const Family* make_argsort_family() {
  return new FamilyOf<Argsort>(
      {.summary = "The indices that sort keys stably along an axis",
       .grid = "f32:RxN --grid R=1..65536,N=8..16777216,RN=1024..16777216"},
      {roles, check, analyze_rows<Argsort>, outputs, labels_of_one_shape}, argsort_testing());
}

const Family* make_topk_family() {
  return new FamilyOf<TopK>({.summary = "The k greatest of x along an axis, and their indices",
                             .grid = "f32:RxN --k 32 --grid R=1..256,N=64..262144",
                             .size_field = "k"},
                            {roles, check, analyze, outputs, labels_of_any_shapes<1>},
                            topk_testing());
}

}  // namespace accy::sort
