// Copy and Map: the element-wise ops, and Map's reductions of whole rows.
#include "families/common/memo.hpp"
#include "families/common/types.hpp"
#include "families/copy/decoding.hpp"
#include "families/copy/problem.hpp"
#include "families/copy/rows/problem.hpp"

namespace accy::copying {
namespace {

// A launch's arguments hold a stride for each tensor and axis. Where they would not fit, the
// tensors are staged as dense copies, which fold to one axis.
void stage_if_too_many_strides(Request& request, const Expression& formula) {
  const Operand& out = request.operands.back();
  const auto fits = [&](int rank) {
    const auto words = static_cast<std::size_t>(padded_rank(rank, request.device.is_cuda()) + 3) *
                       (request.operands.size() + formula.positions().size() + 3);
    return words + 16 <= kMaxArgumentWords;
  };
  if (fits(std::max(out.rank(), 1)) || fits(Shape(request, formula).walk.rank())) return;
  const Dims shape = out.shape;
  for (int t = 0; t < std::ssize(request.operands); ++t) {
    request.stage(t, Layout::row_major(request.operands[t].dtype, shape));
  }
}

// The same for rows, which fold to two axes. A tensor's rows keep their own length.
void stage_if_too_many_strides(Request& request, const expression::Scope& scope,
                               const Expression& formula) {
  const int rank = rows::Shape(request, scope, formula).walk.rank();
  const auto words = std::size_t(padded_rank(rank, request.device.is_cuda()) + 3) *
                     (request.operands.size() + formula.positions().size() + 3);
  if (words + 16 <= kMaxArgumentWords) return;
  for (int t = 0; t < std::ssize(request.operands); ++t) {
    Dims shape = *scope.shape;
    shape[*scope.axis] = row_length(request.operands[t], shape, *scope.axis);
    request.stage(
        t, with_contiguous_rows(Layout::row_major(request.operands[t].dtype, shape), *scope.axis));
  }
}

// Whether a Map's value can change along that axis of that shape. Every call from Python that has
// no `out` asks this.
bool varies_along(const Map& op, std::span<const Layout> inputs, const Dims& shape, int axis) {
  std::string key{char(shape.size()), char(axis)};
  for (const Layout& input : inputs) key += row_length(input, shape, axis) != 1 ? 'v' : '-';
  constinit static Memo<bool> known;
  return known.get(key.append(":").append(op.expression), [&] {
    std::vector<bool> vary;
    for (const Layout& input : inputs) vary.push_back(row_length(input, shape, axis) != 1);
    return expression::varies_along_axis("expression", op.expression,
                                         scope_over(op, inputs, DType::f32, shape), vary);
  });
}

// Copy broadcasts and casts between any layouts. The runtime stages other ops' operands with it, so
// it stages none itself.

std::vector<Role> roles(const Copy& /*op*/, std::size_t tensors) {
  if (tensors != 2) refuse("takes 2 tensors, x and out, not {}", tensors);
  return {{.name = "x"}, {.name = "out", .access = Role::Access::write, .in_place_of = 0}};
}

void check(const Copy& /*op*/, std::span<const Layout> tensors) {
  if (!broadcast_strides(tensors[0], tensors[1].shape)) {
    refuse("x does not broadcast to out's shape: x is {}, out is {}", tensors[0], tensors[1]);
  }
  expect_no_imaginary_loss("x", tensors[0], "out", tensors[1]);
}

Problem analyze(const Copy& /*op*/, Request& request) {
  if (is_quantized(request.operands[0].dtype)) return decoding_problem(request);
  return problem_of(Shape(request, std::nullopt));
}

std::vector<Layout> outputs(const Copy& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
  return {Layout::row_major(dtype.value_or(decoded_type(inputs[0].dtype)), inputs[0].shape)};
}

// Map is an expression of several inputs. Without reductions, it runs on the same kernels.

std::vector<Role> roles(const Map& /*op*/, std::size_t tensors) {
  if (tensors == 0) refuse("takes the tensors e0, e1, ..., out, and has none");
  std::vector<Role> roles(tensors);
  for (std::size_t input = 0; input < tensors; ++input) roles[input].name = input_name(input);
  roles.back() = {.name = "out", .access = Role::Access::write, .in_place_of = Role::kAnyInput};
  return roles;
}

void check(const Map& op, std::span<const Layout> tensors) {
  const expression::Scope scope = scope_of(op, tensors);
  for (std::size_t input = 0; input + 1 < tensors.size(); ++input) {
    if (broadcast_strides(tensors[input], *scope.shape)) continue;
    if (scope.axis) {
      refuse(
          "e{0} does not broadcast to {1}, which is out's shape with whole rows along axis {2}: "
          "e{0} is {3}, out is {4}. A reduction keeps its axis, with extent 1",
          input, *scope.shape, op.axis, tensors[input], tensors.back());
    }
    refuse("e{0} does not broadcast to out's shape: e{0} is {1}, out is {2}", input, tensors[input],
           tensors.back());
  }
  parse_formula(op, tensors);
  if (tensors.back().shape != *scope.shape &&
      varies_along(op, tensors.first(tensors.size() - 1), *scope.shape, *scope.axis)) {
    refuse("out must have the shape {}, since the value of {} changes along axis {}: out is {}",
           *scope.shape, in_quotes(op.expression), op.axis, tensors.back());
  }
}

Problem analyze(const Map& op, Request& request) {
  const std::vector<Layout> layouts(request.operands.begin(), request.operands.end());
  const expression::Scope scope = scope_of(op, layouts);
  const Expression formula("expression", op.expression, scope);
  if (scope.axis) {
    stage_if_too_many_strides(request, scope, formula);
    return problem_of(rows::Shape(request, scope, formula));
  }
  stage_if_too_many_strides(request, formula);
  return problem_of(Shape(request, formula));
}

// As in NumPy, abs(z) is real. A bad expression is left for `check` to refuse.
bool is_real(const Map& op, std::span<const Layout> inputs, DType complex, const Dims& shape) try {
  return !Expression("expression", op.expression, scope_over(op, inputs, complex, shape))
              .has_complex_value();
} catch (const Error&) {
  return false;
}

std::vector<Layout> outputs(const Map& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.empty()) refuse("takes at least 1 input, e0");
  DType common = expression::inexact_casts(op.expression);
  Dims shape;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const std::optional<Dims> both = broadcast_shapes(shape, inputs[input].shape);
    if (!both) {
      refuse("e{} is {}, which does not broadcast with the shape {} of the inputs before it", input,
             inputs[input], shape);
    }
    shape = *both;
    common = promoted_type(common, inputs[input].dtype);
  }
  const expression::Reductions reductions = expression::reductions_in(op.expression);
  DType output = dtype.value_or(reductions.type_among(common));
  if (!dtype && is_complex(output) && is_real(op, inputs, output, shape))
    output = part_type(output);
  if (reductions.any && !shape.empty()) {
    const int axis = normalize_axis(op.axis, Layout::row_major(output, shape), "out");
    if (!varies_along(op, inputs, shape, axis)) shape[axis] = 1;
  }
  return {Layout::row_major(output, shape)};
}

}  // namespace

const Family* make_copy_family() {
  return new FamilyOf<Copy>({.summary = "Copy x to another layout or type",
                             .grid = "f32:N --grid N=1024..16777216\n"
                                     "f32:MxN@1,M --grid M=16..4096,N=16..4096",
                             .version = 2,
                             .kinds = kNumberKinds | kQuantizedKinds},
                            {roles, check, analyze, outputs, labels_of_one_shape}, copy_testing());
}

const Family* make_map_family() {
  return new FamilyOf<Map>({.summary = "An expression of e0, e1, ..., by elements or whole rows",
                            .grid = "f32:MxN f32:N --expression e0+e1 --grid M=1..4096,N=16..4096\n"
                                    "f32:MxN --expression p=exp(e0-max(e0));p/sum(p) "
                                    "--grid M=1..65536,N=4..1048576,MN=1024..16777216",
                            .kinds = kNumberKinds},
                           {roles, check, analyze, outputs, labels_of_one_shape}, map_testing());
}

}  // namespace accy::copying
