// SegmentSum: sums of consecutive rows, between offsets.
#include "accy/ops/segment_sum.hpp"
#include "families/segment_sum/problem.hpp"
#include "families/segment_sum/testing.hpp"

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

class SegmentSumFamily final : public SegmentSumTesting {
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
    const Shape shape(request);
    Catalog<Shape> catalog(shape, shape.key());
    (request.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
    return catalog.take();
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

 private:
  Info info_ = describe_family<SegmentSum>("Sums of the rows of x between neighbouring offsets");
};

}  // namespace
}  // namespace segments

const Family* make_segment_sum_family() { return new segments::SegmentSumFamily; }

}  // namespace accy
