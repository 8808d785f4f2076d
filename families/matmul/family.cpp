#include "families/matmul/arguments.hpp"
#include "families/matmul/catalogs.hpp"
#include "families/matmul/cuda_sample.hpp"
#include "families/matmul/reference.hpp"
#include "families/matmul/sample.hpp"
#include "families/matmul/signature.hpp"
#include "families/matmul/vendor/candidate.hpp"

namespace accy {
namespace matmul {
namespace {

class MatmulFamily final : public Family {
 public:
  MatmulFamily()
      : info_(describe_family<Matmul>(
            "A B [EXTRA...]: epilogue(alpha * a @ b + beta * c), with NumPy's matmul shapes")) {
    info_.updated_output = "c";
    info_.grid = "f32:MxK f32:KxN --grid M=1..4096,N=16..4096,K=16..4096,MNK=16384..4294967296";
  }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView erased, std::size_t tensors) const override {
    using enum Role::Access;
    if (tensors < kFixedTensors) refuse("takes a, b, extras..., c, but got {} tensors", tensors);
    const auto op = decode<Matmul>(erased);
    const Role::Access factor = classify(op.alpha) == ScalarClass::zero ? unused : read;
    std::vector<Role> roles{{"a", factor}, {"b", factor}};
    for (std::size_t extra = 0; extra < tensors - kFixedTensors; ++extra) {
      roles.push_back({formatted("e{}", extra), read});
    }
    roles.push_back({"c", classify(op.beta) == ScalarClass::zero ? write : update});
    return roles;
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    check_call(decode<Matmul>(op), tensors);
  }

  Problem analyze(Request& request) const override {
    const Shape shape = make_shape(request);
    check_argument_count(shape);
    Catalog<Shape> catalog(shape, key_of(shape));
    offer_vendor(catalog, decode<Matmul>(request.op).tf32);
    (request.device.is_cuda() ? offer_cuda_kernels : offer_cpu_kernels)(catalog);
    return catalog.take();
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() < 2) refuse("takes the inputs a, b, extras..., but got {}", inputs.size());
    return {Layout::row_major(dtype.value_or(inputs[0].dtype), result_shape(inputs[0], inputs[1]))};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    return device.is_cuda() && random.chance(0.4) ? random_tensor_call(device, random)
                                                  : random_call(random);
  }

  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override {
    fill_exactly(decode<Matmul>(op), tensors, random);
  }

  double tolerance(OpView op, std::span<const Layout> tensors) const override {
    return tolerance_of(decode<Matmul>(op), tensors);
  }

  void reference(OpView op, std::span<const Tensor> tensors) const override {
    compute_reference(decode<Matmul>(op), tensors);
  }

 private:
  Info info_;
};

}  // namespace
}  // namespace matmul

const Family* make_matmul_family() { return new matmul::MatmulFamily; }

}  // namespace accy
