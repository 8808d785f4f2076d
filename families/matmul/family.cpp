// The ops matmul and syrk, which share one problem and its kernels.
#include "families/matmul/arguments.hpp"
#include "families/matmul/rules.hpp"
#include "families/matmul/testing.hpp"
#include "families/matmul/vendor/candidate.hpp"

namespace accy {
namespace matmul {
namespace {

Role factor_role(std::string name, Scalar alpha) {
  return {std::move(name),
          classify(alpha) == ScalarClass::zero ? Role::Access::unused : Role::Access::read};
}

Role output_role(Scalar beta) {
  return {"c", classify(beta) == ScalarClass::zero ? Role::Access::write : Role::Access::update};
}

Problem problem_of(const Shape& shape, ProblemKey key, bool allows_tf32) {
  check_argument_count(shape);
  Catalog<Shape> catalog(shape, std::move(key));
  offer_vendor(catalog, allows_tf32);
  (shape.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
  return catalog.take();
}

class MatmulFamily final : public MatmulTesting {
 public:
  MatmulFamily() {
    info_.updated_output = "c";
    info_.grid = "f32:MxK f32:KxN --grid M=1..4096,N=16..4096,K=16..4096,MNK=16384..4294967296";
  }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView erased, std::size_t tensors) const override {
    if (tensors < kFixedTensors) refuse("takes a, b, extras..., c, but got {} tensors", tensors);
    const auto op = decode<Matmul>(erased);
    std::vector<Role> roles{factor_role("a", op.alpha), factor_role("b", op.alpha)};
    for (std::size_t extra = 0; extra < tensors - kFixedTensors; ++extra) {
      roles.push_back({formatted("e{}", extra)});
    }
    roles.push_back(output_role(op.beta));
    return roles;
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    check_call(decode<Matmul>(op), tensors);
  }

  Problem analyze(Request& request) const override {
    const Shape shape = matmul_shape(request);
    return problem_of(shape, matmul_key(shape), decode<Matmul>(request.op).tf32);
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() < 2) refuse("takes the inputs a, b, extras..., but got {}", inputs.size());
    return {Layout::row_major(dtype.value_or(inputs[0].dtype), result_shape(inputs[0], inputs[1]))};
  }

 private:
  Info info_ = describe_family<Matmul>(
      "A B [EXTRA...]: epilogue(alpha * a @ b + beta * c), with NumPy's matmul shapes");
};

class SyrkFamily final : public SyrkTesting {
 public:
  SyrkFamily() {
    info_.updated_output = "c";
    info_.grid = "f32:NxK --grid N=16..2048,K=16..4096";
  }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView erased, std::size_t tensors) const override {
    if (tensors != 2) refuse("takes a and c, but got {} tensors", tensors);
    const auto op = decode<Syrk>(erased);
    return {factor_role("a", op.alpha), output_role(op.beta)};
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    check_call(decode<Syrk>(op), tensors[0], tensors[1]);
  }

  Problem analyze(Request& request) const override {
    const Shape shape = syrk_shape(request);
    return problem_of(shape, syrk_key(decode<Syrk>(request.op), shape), /*allows_tf32=*/false);
  }

  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes the one input a, but got {}", inputs.size());
    return {Layout::row_major(dtype.value_or(inputs[0].dtype),
                              result_shape(decode<Syrk>(op), inputs[0]))};
  }

 private:
  Info info_ = describe_family<Syrk>("A: a half or all of alpha * a @ a.T + beta * c, batched");
};

}  // namespace
}  // namespace matmul

const Family* make_matmul_family() { return new matmul::MatmulFamily; }
const Family* make_syrk_family() { return new matmul::SyrkFamily; }

}  // namespace accy
