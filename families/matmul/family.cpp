// The ops matmul and syrk, which share one problem and its kernels.
#include "families/common/types.hpp"
#include "families/matmul/arguments.hpp"
#include "families/matmul/rules.hpp"

namespace accy::matmul {
namespace {

Role factor_role(std::string name, Scalar alpha) {
  return {std::move(name),
          classify(alpha) == ScalarClass::zero ? Role::Access::unused : Role::Access::read};
}

Role output_role(Scalar beta) {
  return {"c", classify(beta) == ScalarClass::zero ? Role::Access::write : Role::Access::update};
}

// Refuses an alpha or beta that the accumulator cannot hold.
void check_scalars(const Matmul& op, DType accumulator) {
  for (const auto& [name, value] : {std::pair("alpha", op.alpha), std::pair("beta", op.beta)}) {
    if (is_floating(accumulator) || classify(value) != ScalarClass::fractional) continue;
    refuse("{} is {}, but the sums are of type {}; use a whole number or a floating-point c", name,
           value.as<double>(), accumulator);
  }
}

Problem product_problem(const Shape& shape, ProblemKey key, bool allows_tf32) {
  check_argument_count(shape);
  Catalog<Shape> catalog(shape, std::move(key));
  offer_vendor(catalog, allows_tf32);
  (shape.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
  return catalog.take();
}

std::vector<Role> roles(const Matmul& op, std::size_t tensors) {
  if (tensors < kFixedTensors) refuse("takes a, b, extras..., c, but got {} tensors", tensors);
  std::vector<Role> roles{factor_role("a", op.alpha), factor_role("b", op.alpha)};
  for (std::size_t extra = 0; extra < tensors - kFixedTensors; ++extra) {
    roles.push_back({formatted("e{}", extra)});
  }
  roles.push_back(output_role(op.beta));
  return roles;
}

void check(const Matmul& op, std::span<const Layout> tensors) {
  const Layout& a = tensors[0];
  const Layout& b = tensors[1];
  const Layout& c = tensors.back();
  if (a.dtype == DType::boolean && b.dtype == DType::boolean) {
    refuse("bool cannot be multiplied by bool: a is {}, b is {}", a, b);
  }
  if (const Dims shape = result_shape(a, b); c.shape != shape) {
    refuse("c is {}, but a @ b has shape {}: a is {}, b is {}", c, shape, a, b);
  }

  const std::size_t extras = tensors.size() - kFixedTensors;
  if (extras > 0 && op.epilogue.empty()) {
    refuse("got {} tensors, but takes only a, b and c without an epilogue", tensors.size());
  }
  for (std::size_t extra = 0; extra < extras; ++extra) {
    expect_kinds(formatted("e{}", extra), tensors[2 + extra], kRealKinds);
    if (!broadcast_strides(tensors[2 + extra], c.shape)) {
      refuse("e{} is {}, which does not broadcast to c, {}", extra, tensors[2 + extra], c);
    }
  }

  check_scalars(op, accumulator_of(op, tensors));
  parse_epilogue(op, tensors);
}

Problem analyze(const Matmul& op, Request& request) {
  const Shape shape = matmul_shape(request);
  return product_problem(shape, matmul_key(shape), op.tf32);
}

std::vector<Layout> outputs(const Matmul& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() < 2) refuse("takes the inputs a, b, extras..., but got {}", inputs.size());
  return {Layout::row_major(dtype.value_or(promoted_type(inputs[0].dtype, inputs[1].dtype)),
                            result_shape(inputs[0], inputs[1]))};
}

std::vector<Role> roles(const Syrk& op, std::size_t tensors) {
  if (tensors != 2) refuse("takes a and c, but got {} tensors", tensors);
  return {factor_role("a", op.alpha), output_role(op.beta)};
}

void check(const Syrk& op, std::span<const Layout> tensors) {
  const Layout& a = tensors[0];
  const Layout& c = tensors[1];
  if (a.dtype == DType::boolean) refuse("bool cannot be multiplied: a is {}", a);
  if (const Dims shape = result_shape(op, a); c.shape != shape) {
    refuse("c is {}, but {} has shape {}: a is {}", c, op.trans ? "a.T @ a" : "a @ a.T", shape, a);
  }
  check_scalars(product_of(op), accumulator_type(a.dtype, c.dtype));
}

Problem analyze(const Syrk& op, Request& request) {
  const Shape shape = syrk_shape(request);
  return product_problem(shape, syrk_key(op, shape), /*allows_tf32=*/false);
}

std::vector<Layout> outputs(const Syrk& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes the one input a, but got {}", inputs.size());
  return {Layout::row_major(dtype.value_or(inputs[0].dtype), result_shape(op, inputs[0]))};
}

}  // namespace

const Family* make_matmul_family() {
  return new FamilyOf<Matmul>(
      {.summary = "A B [EXTRA...]: epilogue(alpha * a @ b + beta * c), with NumPy's matmul shapes",
       .grid = "f32:MxK f32:KxN --grid M=1..4096,N=16..4096,K=16..4096,MNK=16384..4294967296",
       .updated_output = "c",
       .kinds = kRealKinds | kQuantizedKinds},
      {roles, check, analyze, outputs}, matmul_testing());
}

const Family* make_syrk_family() {
  return new FamilyOf<Syrk>({.summary = "A: a half or all of alpha * a @ a.T + beta * c, batched",
                             .grid = "f32:NxK --grid N=16..2048,K=16..4096",
                             .updated_output = "c"},
                            {roles, check, analyze, outputs}, syrk_testing());
}

}  // namespace accy::matmul
