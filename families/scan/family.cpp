// Scan: running totals along an axis. Kernels take every layout.
#include "families/common/types.hpp"
#include "families/scan/problem.hpp"

namespace accy::scan {
namespace {

std::vector<Role> roles(const Scan& /*op*/, std::size_t tensors) {
  const Role out{.name = "out", .access = Role::Access::write, .in_place_of = 0};
  if (tensors == 2) return {{.name = "x"}, out};
  if (tensors == 3) return {{.name = "x"}, {.name = "heads"}, out};
  refuse("takes 2 tensors (x, out) or 3 (x, heads, out), not {}", tensors);
}

void check(const Scan& scan, std::span<const Layout> tensors) {
  const Layout& x = tensors.front();
  const Layout& out = tensors.back();
  normalize_axis(scan.axis, x, "x");
  if (out.shape != x.shape) refuse("out must have x's shape: x is {}, out is {}", x, out);
  if (tensors.size() == 3) {
    const Layout& heads = tensors[1];
    if (heads.shape != x.shape) refuse("heads must have x's shape: x is {}, heads is {}", x, heads);
    if (heads.dtype != DType::boolean && heads.dtype != DType::u8) {
      refuse("heads must be bool or u8, and is {}", heads);
    }
  }
  expect_no_imaginary_loss("x", x, "out", out);
  [[maybe_unused]] const Operation parsed(scan, x.dtype, out.dtype);
}

Problem analyze(const Scan& scan, Request& request) {
  const int axis = normalize_axis(scan.axis, request.operands[0], "x");
  // The parts of a given identity may differ.
  if (!trimmed(scan.identity).empty() || !sums_in_parts(scan.combine, request)) {
    return problem_of(Shape(request, axis));
  }
  Request parts = in_parts(request);
  // Both parts have the same heads.
  Operand& heads = parts.operands[1];
  if (parts.operands.size() == 3 && heads.rank() < parts.operands[0].rank()) {
    heads.shape.push_back(2);
    heads.strides.push_back(0);
  }
  return problem_of(Shape(parts, axis));
}

std::vector<Layout> outputs(const Scan& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.empty() || inputs.size() > 2) {
    refuse("takes 1 input (x) or 2 (x, heads), not {}", inputs.size());
  }
  const Combine kind = classify_combine(op.combine);
  return {Layout::row_major(dtype.value_or(combined_type(kind, inputs[0].dtype)), inputs[0].shape)};
}

}  // namespace

const Family* make_scan_family() {
  return new FamilyOf<Scan>(
      {.summary = "Running totals of x along an axis, restarting at any heads",
       .grid = "f32:RxN --grid R=1..65536,N=8..16777216,RN=1024..16777216\n"
               "f32:NxC --axis 0 --grid C=2..65536,N=8..1048576,NC=1024..16777216",
       .kinds = kNumberKinds},
      {roles, check, analyze, outputs, labels_of_one_shape}, scan_testing());
}

}  // namespace accy::scan
