// Compact: the rows that a mask keeps, and their count.
#include <limits>

#include "accy/ops/compact.hpp"
#include "families/common/sampling.hpp"
#include "families/compact/algorithms.hpp"

namespace accy {
namespace compacting {
namespace {

class CompactFamily final : public Family {
 public:
  CompactFamily() { info_.grid = "f32:M bool:M --grid M=1024..16777216"; }

  const Info& info() const override { return info_; }

  // Out keeps its last rows.
  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors != 4) refuse("takes 4 tensors, x, mask, out and count, not {}", tensors);
    return {{.name = "x"},
            {.name = "mask", .constrained = true},
            {.name = "out", .access = Role::Access::update},
            {.name = "count", .access = Role::Access::write}};
  }

  void check(OpView /*op*/, std::span<const Layout> tensors) const override {
    const Layout& x = tensors[0];
    const Layout& count = tensors[3];
    if (x.rank() == 0) refuse("x must have an axis of rows, and is {}", x);
    if (tensors[1].shape != Dims{x.shape[0]}) {
      refuse("mask must have one axis, with an element for each row: x is {}, mask is {}", x,
             tensors[1]);
    }
    if (tensors[2].shape != x.shape)
      refuse("out must have x's shape: x is {}, out is {}", x, tensors[2]);
    if (count.size() != 1 || (count.dtype != DType::i32 && count.dtype != DType::i64)) {
      refuse("count must be one i32 or i64, and is {}", count);
    }
    if (count.dtype == DType::i32 && x.shape[0] > std::numeric_limits<std::int32_t>::max()) {
      refuse("count is {}, which cannot count the {} rows of x", count, x.shape[0]);
    }
  }

  Problem analyze(Request& request) const override {
    const Operand& mask = request.operands[1];
    if (!request.device.is_cuda() && mask.size() > 1 && mask.strides[0] != 1) {
      request.stage(1, Layout::row_major(DType::boolean, mask.shape));
    }
    return make_problem(request);
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 2) refuse("takes 2 inputs, x and mask, not {}", inputs.size());
    return {Layout::row_major(dtype.value_or(inputs[0].dtype), inputs[0].shape),
            Layout::row_major(DType::i64, {})};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    const DType input = random_type(random);
    const DType output = random.chance(0.7) ? input : random_type(random);
    const Dims row = random_shape(2, 100, random);
    const Index most = (device.is_cuda() ? 14'000 : 60'000) / Layout{.shape = row}.size();
    const Index rows =
        random.chance(0.5) ? random.between(most / 2, most) : random_size(most, random);
    Dims shape{rows};
    for (const Index size : row) shape.push_back(size);
    const DType mask = random.chance(0.6) ? DType::boolean : random_type(random);
    return {Compact{},
            {random_layout(input, shape, Role::Access::read, random),
             random_layout(mask, {rows}, Role::Access::read, random),
             random_layout(output, shape, Role::Access::write, random),
             Layout::row_major(random.pick({DType::i32, DType::i64}), {})}};
  }

  // Stretches of every length, in which none, some or all rows are kept.
  void fill(OpView /*op*/, std::span<const Tensor> tensors, Random& random) const override {
    fill_for_casting(tensors[0], random);
    Index left = 0;
    double density = 0;
    generate(tensors[1], [&] {
      if (left-- == 0) {
        left = random_size(3000, random);
        density = random.pick({0.0, 0.05, 0.5, 0.5, 0.5, 1.0});
      }
      return random.chance(density) ? random.pick({1, 2, -1, -128}) : 0;
    });
  }

  void reference(OpView /*op*/, std::span<const Tensor> tensors) const override {
    const Tensor& x = tensors[0];
    const Tensor& mask = tensors[1];
    Dims one_row = x.shape();
    one_row[0] = 1;
    Index kept = 0;
    for (Index row = 0; row < x.shape()[0]; ++row) {
      if (load(element_at(mask, {&row, 1}), mask.dtype()).as<double>() == 0) continue;
      for_each_index(one_row, [&](Dims source) {
        Dims target = source;
        source[0] = row;
        target[0] = kept;
        move_element(x, source, tensors[2], target);
      });
      ++kept;
    }
    store(tensors[3].data(), tensors[3].dtype(), kept);
  }

 private:
  Info info_ = describe_family<Compact>("The rows of x where mask is not zero, and their count");
};

}  // namespace
}  // namespace compacting

const Family* make_compact_family() { return new compacting::CompactFamily; }

}  // namespace accy
