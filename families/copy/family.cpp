// Copy: broadcast and cast between any layouts. The runtime stages other ops' operands with it, so
// it stages none itself.
#include "accy/ops/copy.hpp"
#include "families/common/sampling.hpp"
#include "families/copy/problem.hpp"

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
    const Tensor x = broadcast_to(tensors[0], out.shape());
    for_each_index(out.shape(), [&](const Dims& index) { move_element(x, index, out, index); });
  }

 private:
  Info info_ = describe_family<Copy>("Copy x to another layout or type", 2);
};

}  // namespace
}  // namespace copying

const Family* make_copy_family() { return new copying::CopyFamily; }

}  // namespace accy
