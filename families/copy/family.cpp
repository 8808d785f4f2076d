// Copy and Map, the element-wise ops.
#include "families/copy/problem.hpp"

namespace accy::copying {
namespace {

// A launch's arguments hold a stride for each tensor and axis. Where they would not fit, the
// tensors are staged as dense copies, which fold to one axis.
void stage_if_too_many_strides(Request& request, const Expression& formula) {
  const Operand& out = request.operands.back();
  const int rank = Shape(request, formula).walk.rank();
  const auto words = static_cast<std::size_t>(padded_rank(rank, request.device.is_cuda()) + 3) *
                     (request.operands.size() + formula.positions().size() + 3);
  if (words + 16 <= kMaxArgumentWords) return;
  const Dims shape = out.shape;
  for (int t = 0; t < std::ssize(request.operands); ++t) {
    request.stage(t, Layout::row_major(request.operands[t].dtype, shape));
  }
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
}

Problem analyze(const Copy& /*op*/, Request& request) {
  return problem_of(Shape(request, std::nullopt));
}

std::vector<Layout> outputs(const Copy& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
  return {Layout::row_major(dtype.value_or(inputs[0].dtype), inputs[0].shape)};
}

// Map is an expression of several inputs, on the same kernels.

std::vector<Role> roles(const Map& /*op*/, std::size_t tensors) {
  if (tensors == 0) refuse("takes the tensors e0, e1, ..., out, and has none");
  std::vector<Role> roles(tensors);
  for (std::size_t input = 0; input < tensors; ++input) roles[input].name = input_name(input);
  roles.back() = {.name = "out", .access = Role::Access::write, .in_place_of = Role::kAnyInput};
  return roles;
}

void check(const Map& op, std::span<const Layout> tensors) {
  for (std::size_t input = 0; input + 1 < tensors.size(); ++input) {
    if (broadcast_strides(tensors[input], tensors.back().shape)) continue;
    refuse("e{0} does not broadcast to out's shape: e{0} is {1}, out is {2}", input, tensors[input],
           tensors.back());
  }
  parse_formula(op, tensors);
}

Problem analyze(const Map& op, Request& request) {
  const std::vector<Layout> layouts(request.operands.begin(), request.operands.end());
  const Expression formula = parse_formula(op, layouts);
  stage_if_too_many_strides(request, formula);
  return problem_of(Shape(request, formula));
}

std::vector<Layout> outputs(const Map& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.empty()) refuse("takes at least 1 input, e0");
  DType common = expression::floating_casts(op.expression);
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
  return {Layout::row_major(dtype.value_or(common), shape)};
}

}  // namespace

const Family* make_copy_family() {
  return new FamilyOf<Copy>({.summary = "Copy x to another layout or type",
                             .grid = "f32:N --grid N=1024..16777216\n"
                                     "f32:MxN@1,M --grid M=16..4096,N=16..4096",
                             .version = 2},
                            {roles, check, analyze, outputs}, copy_testing());
}

const Family* make_map_family() {
  return new FamilyOf<Map>({.summary = "An expression of e0, e1, ..., element by element",
                            .grid = "f32:MxN f32:N --expression e0+e1 --grid M=1..4096,N=16..4096"},
                           {roles, check, analyze, outputs}, map_testing());
}

}  // namespace accy::copying
