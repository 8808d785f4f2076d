// SegmentSum: sums of consecutive rows, between offsets.
#include "accy/ops/segment_sum.hpp"
#include "families/common/combiner_data.hpp"
#include "families/common/sampling.hpp"
#include "families/segment_sum/algorithms.hpp"

namespace accy {
namespace segments {
namespace {

Dims summed_shape(const Layout& x, const Layout& offsets) {
  if (x.rank() == 0) refuse("x must have an axis to sum along, and is {}", x);
  if (offsets.rank() != 1 || offsets.size() == 0) {
    refuse("offsets must have one axis, with one more element than there are segments, and is {}",
           offsets);
  }
  Dims shape = x.shape;
  shape[0] = offsets.size() - 1;
  return shape;
}

Combiner adder(std::span<const Tensor> tensors) {
  return {"sum", "", tensors[0].dtype(), tensors[2].dtype()};
}

class SegmentSumFamily final : public Family {
 public:
  SegmentSumFamily() { info_.grid = "f32:M i64:N --grid M=1024..4194304,N=16..65536"; }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors != 3) refuse("takes 3 tensors, x, offsets and out, not {}", tensors);
    return {{.name = "x"},
            {.name = "offsets", .constrained = true},
            {.name = "out", .access = Role::Access::write}};
  }

  void check(OpView /*op*/, std::span<const Layout> tensors) const override {
    const Layout& offsets = tensors[1];
    const Dims shape = summed_shape(tensors[0], offsets);
    if (offsets.dtype != DType::i32 && offsets.dtype != DType::i64) {
      refuse("offsets must be i32 or i64, and is {}", offsets);
    }
    if (tensors[2].shape != shape) {
      refuse("out must have the shape {}: x is {}, offsets is {}, out is {}", shape, tensors[0],
             offsets, tensors[2]);
    }
  }

  Problem analyze(Request& request) const override {
    const Operand& offsets = request.operands[1];
    if (!request.device.is_cuda() && offsets.strides[0] != 1) {
      request.stage(1, Layout::row_major(offsets.dtype, offsets.shape));
    }
    return make_problem(request);
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 2) refuse("takes 2 inputs, x and offsets, not {}", inputs.size());
    return {Layout::row_major(dtype.value_or(combined_type(Combine::sum, inputs[0].dtype)),
                              summed_shape(inputs[0], inputs[1]))};
  }

  void check_data(OpView /*op*/, std::span<const Layout> inputs, std::size_t input,
                  const Tensor& values) const override {
    if (input != 1) return;
    const Index rows = inputs[0].shape[0];
    for (Index at = 0, previous = 0; at < values.size(); ++at) {
      const auto offset = load(element_at(values, {&at, 1}), values.dtype()).as<Index>();
      if (offset < 0 || offset > rows) {
        refuse_data("offsets holds {} at position {}, but x has {} rows", offset, at, rows);
      }
      if (offset < previous) {
        refuse_data("offsets holds {} at position {}, which is less than the {} before it", offset,
                    at, previous);
      }
      previous = offset;
    }
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    const DType input = random_type(random);
    const DType output = random.chance(0.6) ? input : random_type(random);
    const Dims row = random_shape(2, device.is_cuda() ? 80 : 200, random);
    const Index columns = Layout{.shape = row}.size();
    Dims shape{random_size((device.is_cuda() ? 12'000 : 60'000) / columns, random)};
    for (const Index size : row) shape.push_back(size);
    const Index segments =
        random_size(device.is_cuda() ? 1 + 40 / columns : 2'000 / columns, random);
    const Layout x = random_layout(input, shape, Role::Access::read, random);
    const Layout offsets = random_layout(random.pick({DType::i32, DType::i64}), {segments + 1},
                                         Role::Access::read, random);
    return {
        SegmentSum{},
        {x, offsets, random_layout(output, summed_shape(x, offsets), Role::Access::write, random)}};
  }

  // Cuts at random places, which usually cover all of x.
  void fill(OpView /*op*/, std::span<const Tensor> tensors, Random& random) const override {
    const Tensor& offsets = tensors[1];
    Index rows = tensors[0].shape()[0];
    fill_for_combining(adder(tensors), tensors[0], rows, random);
    if (offsets.dtype() == DType::i32) rows = std::min(rows, (Index{1} << 31) - 1);
    std::vector<Index> cuts(offsets.size());
    for (Index& cut : cuts) cut = random.between(0, rows);
    std::ranges::sort(cuts);
    if (random.chance(0.75)) {
      cuts.front() = 0;
      cuts.back() = rows;
    }
    generate(offsets, [next = cuts.begin()]() mutable { return *next++; });
  }

  void reference(OpView /*op*/, std::span<const Tensor> tensors) const override {
    const Tensor& x = tensors[0];
    const Tensor& out = tensors[2];
    const Combiner combiner = adder(tensors);
    const auto offset = [&](Index i) {
      return load(element_at(tensors[1], {&i, 1}), tensors[1].dtype()).as<Index>();
    };
    for_each_index(out.shape(), [&](const Dims& target) {
      Scalar total = combiner.identity.evaluate({});
      Dims source = target;
      const Index end = offset(target[0] + 1);
      for (source[0] = offset(target[0]); source[0] < end; ++source[0]) {
        total = combiner.apply(
            total, convert(load(element_at(x, source), x.dtype()), combiner.accumulator));
      }
      store(element_at(out, target), out.dtype(), total);
    });
  }

 private:
  Info info_ = describe_family<SegmentSum>("Sums of the rows of x between neighbouring offsets");
};

}  // namespace
}  // namespace segments

const Family* make_segment_sum_family() { return new segments::SegmentSumFamily; }

}  // namespace accy
