#include <array>
#include <cstring>

#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/matmul/arguments.hpp"
#include "families/matmul/cuda_sample.hpp"
#include "families/matmul/reference.hpp"
#include "families/matmul/sample.hpp"
#include "families/matmul/signature.hpp"
#include "families/matmul/vendor/candidate.hpp"
#include "families/syrk/shape.hpp"

namespace accy {
namespace syrk {
namespace {

Matmul product_of(const Syrk& op) { return {.alpha = op.alpha, .beta = op.beta}; }

// The tensors of the matmul that computes all of c.
std::array<Tensor, 3> as_product(const Syrk& op, const Tensor& a, const Tensor& c) {
  const Tensor left = op.trans ? a.transpose(-1, -2) : a;
  return {left, left.transpose(-1, -2), c};
}

Dims result_shape(const Syrk& op, const Layout& a) {
  if (a.rank() < 2) refuse("a needs at least two axes, but is {}", a);
  Dims shape = op.trans ? turned(a).shape : a.shape;
  shape[a.rank() - 1] = shape[a.rank() - 2];
  return shape;
}

Sample random_call(const DeviceInfo& device, Random& random) {
  constexpr Index kMostMultiplies = Index{1} << 21;
  DType in = random.chance(0.9)
                 ? random.pick({DType::f32, DType::f32, DType::f64, DType::f16, DType::bf16})
                 : random_type(random);
  if (in == DType::boolean) in = DType::i8;
  const DType out = random.chance(0.7) ? in : random.pick({DType::f32, random_type(random)});
  const bool floating = is_floating(accumulator_type(in, out));

  // Some are long enough to split.
  const bool deep = random.chance(0.25);
  Index n = random_size(deep ? 30 : 200, random);
  Index k = deep ? random.between(2048, 3000)
                 : random_size(std::min<Index>(kMostMultiplies / (n * n), 600), random);
  if (random.chance(0.03)) k = 0;
  if (random.chance(0.4)) {
    n = round_up(n, 8);
    k = round_up(k, 8);
  }

  Syrk op{.uplo = random.pick({Uplo::lower, Uplo::upper, Uplo::full}), .trans = random.chance(0.5)};
  if (random.chance(0.3)) op.alpha = random.pick<Scalar>({0, -1, 3, floating ? 0.3 : 2});
  if (random.chance(0.3)) op.beta = random.pick<Scalar>({1, -2, floating ? 0.7 : 5});

  // On CUDA the smallest matrix costs a whole tile.
  const Index side = device.is_cuda() ? std::max<Index>(n, 64) : n;
  const Index room = std::clamp<Index>(kMostMultiplies / (side * side * (k + 32)), 1, 40);
  Dims shape = random.chance(0.5) ? Dims{} : random_shape(2, room, random);
  shape.push_back(op.trans ? k : n);
  shape.push_back(op.trans ? n : k);
  const Layout a = random_layout(in, shape, Role::Access::read, random);
  return {op, {a, random_layout(out, result_shape(op, a), Role::Access::write, random)}};
}

class SyrkFamily final : public Family {
 public:
  SyrkFamily()
      : info_(describe_family<Syrk>("A: a half or all of alpha * a @ a.T + beta * c, batched")) {
    info_.updated_output = "c";
    info_.grid = "f32:NxK --grid N=16..2048,K=16..4096";
  }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView erased, std::size_t tensors) const override {
    using enum Role::Access;
    if (tensors != 2) refuse("takes a and c, but got {} tensors", tensors);
    const auto op = decode<Syrk>(erased);
    return {{"a", classify(op.alpha) == ScalarClass::zero ? unused : read},
            {"c", classify(op.beta) == ScalarClass::zero ? write : update}};
  }

  void check(OpView erased, std::span<const Layout> tensors) const override {
    const auto op = decode<Syrk>(erased);
    const Layout& a = tensors[0];
    const Layout& c = tensors[1];
    if (a.dtype == DType::boolean) refuse("bool cannot be multiplied: a is {}", a);
    if (const Dims shape = result_shape(op, a); c.shape != shape) {
      refuse("c is {}, but {} has shape {}: a is {}", c, op.trans ? "a.T @ a" : "a @ a.T", shape,
             a);
    }
    matmul::check_factors(product_of(op), accumulator_type(a.dtype, c.dtype));
  }

  Problem analyze(Request& request) const override {
    const Shape shape = make_shape(request);
    matmul::check_argument_count(shape);
    Catalog<Shape> catalog(shape, key_of(decode<Syrk>(request.op), shape));
    matmul::offer_vendor(catalog, false);
    (request.device.is_cuda() ? offer_cuda_kernels : offer_cpu_kernels)(catalog);
    return catalog.take();
  }

  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes the one input a, but got {}", inputs.size());
    return {Layout::row_major(dtype.value_or(inputs[0].dtype),
                              result_shape(decode<Syrk>(op), inputs[0]))};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    Sample call = random_call(device, random);
    if (Layout& a = call.layouts[0]; device.is_cuda() && a.size() > 0 && random.chance(0.3)) {
      a = matmul::random_mappable_layout(a.dtype, a.shape, /*by_columns=*/false, random);
    }
    return call;
  }

  void fill(OpView erased, std::span<const Tensor> tensors, Random& random) const override {
    const auto op = decode<Syrk>(erased);
    matmul::fill_exactly(product_of(op), as_product(op, tensors[0], tensors[1]), random);
  }

  double tolerance(OpView op, std::span<const Layout> tensors) const override {
    return matmul::tolerance_of(product_of(decode<Syrk>(op)),
                                std::array{tensors[0], tensors[0], tensors[1]});
  }

  void reference(OpView erased, std::span<const Tensor> tensors) const override {
    const auto op = decode<Syrk>(erased);
    const Tensor& c = tensors[1];
    const std::size_t element = size_of(c.dtype());
    std::vector<std::byte> memory(c.size() * element);
    const Tensor whole = Layout::row_major(c.dtype(), c.shape()).at(memory.data());
    const auto copy_part = [&](const Tensor& from, const Tensor& to) {
      for_each_index(c.shape(), [&](const Dims& index) {
        const Index below = index[c.rank() - 2] - index[c.rank() - 1];
        if ((op.uplo == Uplo::lower && below < 0) || (op.uplo == Uplo::upper && below > 0)) return;
        std::memcpy(element_at(to, index), element_at(from, index), element);
      });
    };
    copy_part(c, whole);
    matmul::compute_reference(product_of(op), as_product(op, tensors[0], whole));
    copy_part(whole, c);
  }

 private:
  Info info_;
};

}  // namespace
}  // namespace syrk

const Family* make_syrk_family() { return new syrk::SyrkFamily; }

}  // namespace accy
