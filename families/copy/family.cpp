// Copy: broadcast and cast between any layouts. The runtime stages other ops' operands with it, so
// it stages none itself.
#include <cmath>
#include <cstring>

#include "accy/ops/copy.hpp"
#include "families/common/sampling.hpp"
#include "families/copy/shape.hpp"

namespace accy {
namespace copying {
namespace {

class CopyFamily final : public Family {
 public:
  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors != 2) refuse("takes 2 tensors, x and out, not {}", tensors);
    return {{.name = "x"}, {.name = "out", .access = Role::Access::write, .in_place_of = 0}};
  }

  void check(OpView /*op*/, std::span<const Layout> tensors) const override {
    if (!broadcast_strides(tensors[0], tensors[1].shape)) {
      refuse("x does not broadcast to out's shape: x is {}, out is {}", tensors[0], tensors[1]);
    }
  }

  Problem analyze(Request& request) const override {
    const Shape shape(request);
    Catalog<Shape> catalog(shape, shape.key());
    (request.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
    return catalog.take();
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
    return {Layout::row_major(dtype.value_or(inputs[0].dtype), inputs[0].shape)};
  }

  Sample sample(const DeviceInfo& /*device*/, Random& random) const override {
    const DType in_type = random_type(random);
    const DType out_type = random.chance(0.4) ? in_type : random_type(random);
    if (random.chance(0.3)) {
      const Index rows = 1 + random_size(150, random);
      const Index columns = 1 + random_size(150, random);
      const Dims shape{random.between(1, 3), rows, columns};
      return {Copy{},
              {{in_type, shape, {rows * columns, 1, rows}}, Layout::row_major(out_type, shape)}};
    }
    const Dims shape = random_shape(4, 50'000, random);
    Dims x_shape;
    for (const Index size : shape) {
      const bool broadcast = random.chance(0.1);
      if (!broadcast || !x_shape.empty()) x_shape.push_back(broadcast ? 1 : size);
    }
    return {Copy{},
            {random_layout(in_type, x_shape, Role::Access::read, random),
             random_layout(out_type, shape, Role::Access::write, random)}};
  }

  // Magnitudes of every order, so that casts round, wrap and saturate.
  void fill(OpView /*op*/, std::span<const Tensor> tensors, Random& random) const override {
    const DType dtype = tensors[0].dtype();
    generate(tensors[0], [&]() -> Scalar {
      if (dtype == DType::boolean) return random.chance(0.5);
      const Index magnitude = random.between(0, dtype == DType::f16 ? 15 : 63);
      if (!is_floating(dtype)) return static_cast<Index>(random.bits()) >> magnitude;
      return std::ldexp(2 * random.unit() - 1, static_cast<int>(magnitude));
    });
  }

  void reference(OpView /*op*/, std::span<const Tensor> tensors) const override {
    const Tensor& out = tensors[1];
    const Tensor x = view(tensors[0].data(), tensors[0].dtype(), out.shape(),
                          *broadcast_strides(Layout::of(tensors[0]), out.shape()));
    for_each_index(out.shape(), [&](const Dims& index) {
      if (x.dtype() == out.dtype()) {
        std::memmove(element_at(out, index), element_at(x, index), size_of(x.dtype()));
      } else {
        store(element_at(out, index), out.dtype(), load(element_at(x, index), x.dtype()));
      }
    });
  }

 private:
  Info info_ = describe_family<Copy>("Copy x to another layout or type");
};

}  // namespace
}  // namespace copying

const Family* make_copy_family() { return new copying::CopyFamily; }

}  // namespace accy
