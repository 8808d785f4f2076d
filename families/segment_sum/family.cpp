// SegmentSum: sums of consecutive rows, between offsets.
#include "families/common/sampling.hpp"
#include "families/segment_sum/problem.hpp"

namespace accy::segments {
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

std::vector<Role> roles(const SegmentSum& /*op*/, std::size_t tensors) {
  if (tensors != 3) refuse("takes 3 tensors, x, offsets and out, not {}", tensors);
  return {{.name = "x"},
          {.name = "offsets", .constrained = true},
          {.name = "out", .access = Role::Access::write}};
}

void check(const SegmentSum& /*op*/, std::span<const Layout> tensors) {
  const Layout& offsets = tensors[1];
  const Dims shape = summed_shape(tensors[0], offsets);
  expect_index_type("offsets", offsets);
  expect_no_imaginary_loss("x", tensors[0], "out", tensors[2]);
  if (tensors[2].shape != shape) {
    refuse("out must have the shape {}: x is {}, offsets is {}, out is {}", shape, tensors[0],
           offsets, tensors[2]);
  }
}

Problem analyze(const SegmentSum& /*op*/, Request& request) {
  const Operand& offsets = request.operands[1];
  if (!request.device.is_cuda() && offsets.strides[0] != 1) {
    request.stage(1, Layout::row_major(offsets.dtype, offsets.shape));
  }
  return problem_of(is_complex(request.operands[2].dtype) ? Shape(in_parts(request))
                                                          : Shape(request));
}

std::vector<Layout> outputs(const SegmentSum& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 2) refuse("takes 2 inputs, x and offsets, not {}", inputs.size());
  return {Layout::row_major(dtype.value_or(combined_type(Combine::sum, inputs[0].dtype)),
                            summed_shape(inputs[0], inputs[1]))};
}

void check_data(const SegmentSum& /*op*/, std::span<const Layout> inputs, std::size_t input,
                const Tensor& values) {
  if (input != 1) return;
  const Index rows = inputs[0].shape[0];
  for (Index at = 0, previous = 0; at < values.size(); ++at) {
    const auto offset = load_at(values, {&at, 1}).as<Index>();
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

}  // namespace

const Family* make_segment_sum_family() {
  return new FamilyOf<SegmentSum>({.summary = "Sums of the rows of x between neighbouring offsets",
                                   .grid = "f32:M i64:N --grid M=1024..4194304,N=16..65536",
                                   .kinds = kNumberKinds},
                                  {roles, check, analyze, outputs, check_data},
                                  segment_sum_testing());
}

}  // namespace accy::segments
