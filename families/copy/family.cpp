// Copy: broadcast and cast between any layouts. The runtime stages other ops' operands with it, so
// it stages none itself.
#include <cmath>
#include <cstring>

#include "accy/ops/copy.hpp"
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/copy/moving.hpp"
#include "families/copy/shape.hpp"

namespace accy {
namespace copying {
namespace {

class CopyFamily final : public Family {
 public:
  CopyFamily() {
    info_.grid =
        "f32:N --grid N=1024..16777216\n"
        "f32:MxN@1,M --grid M=16..4096,N=16..4096";
  }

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
    return analyze_elementwise(request, std::nullopt);
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
    return {Layout::row_major(dtype.value_or(inputs[0].dtype), inputs[0].shape)};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    const DType in_type = random_type(random);
    const DType out_type = random.chance(0.4) ? in_type : random_type(random);
    return {Copy{},
            sample_layouts({&in_type, 1}, out_type, device.is_cuda() ? 12'000 : 50'000, random)};
  }

  void fill(OpView /*op*/, std::span<const Tensor> tensors, Random& random) const override {
    fill_for_casting(tensors[0], random);
  }

  void reference(OpView /*op*/, std::span<const Tensor> tensors) const override {
    const Tensor& out = tensors[1];
    const Tensor x = view(tensors[0].data(), tensors[0].dtype(), out.shape(),
                          *broadcast_strides(Layout::of(tensors[0]), out.shape()));
    for_each_index(out.shape(), [&](const Dims& index) { move_element(x, index, out, index); });
  }

 private:
  Info info_ = describe_family<Copy>("Copy x to another layout or type", 2);
};

}  // namespace

void simplify_cast(DType& from, DType& to) {
  const auto is_integer = [](DType dtype) {
    return !is_floating(dtype) && dtype != DType::boolean;
  };
  if (from != to && !(is_integer(from) && is_integer(to))) return;
  if (size_of(from) >= size_of(to)) from = bits_type(from);
  to = bits_type(to);
}

void fill_for_casting(const Tensor& tensor, Random& random) {
  const DType dtype = tensor.dtype();
  generate(tensor, [&]() -> Scalar {
    if (dtype == DType::boolean) return random.chance(0.5);
    const Index magnitude = random.between(0, dtype == DType::f16 ? 15 : 63);
    if (!is_floating(dtype)) return static_cast<Index>(random.bits()) >> magnitude;
    return std::ldexp(2 * random.unit() - 1, static_cast<int>(magnitude));
  });
}

void move_element(const Tensor& from, const Dims& source, const Tensor& to, const Dims& target) {
  if (from.dtype() == to.dtype()) {
    std::memmove(element_at(to, target), element_at(from, source), size_of(to.dtype()));
  } else {
    store(element_at(to, target), to.dtype(), load(element_at(from, source), from.dtype()));
  }
}

}  // namespace copying

const Family* make_copy_family() { return new copying::CopyFamily; }

}  // namespace accy
