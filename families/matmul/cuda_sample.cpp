#include "families/matmul/cuda_sample.hpp"

#include <algorithm>

#include "families/common/types.hpp"
#include "families/matmul/sample.hpp"

namespace accy::matmul {

Sample random_tensor_call(const DeviceInfo& device, Random& random) {
  using enum DType;
  const DType in = random.pick({f16, f16, f16, bf16, bf16, bf16, f32, f64, i8, u8});
  const DType wide = is_floating(in) ? accumulator_type(in, in) : i32;
  const DType out = random.chance(0.5) ? in : wide;

  Sizes sizes{};
  Dims batch;
  if (random.chance(0.2)) {
    sizes = {random.between(9, 24), random.between(9, 24), random.between(9, 72)};
    batch.push_back(device.units + random.between(2, 20));
  } else if (random.chance(0.3)) {
    sizes = {random.between(9, 40), random.between(9, 40), random.between(1100, 2200)};
  } else if (random.chance(0.3)) {
    // The largest tile, whole, and ragged ones beside and below it.
    sizes = {random.between(129, 136), random.between(257, 272), random.between(40, 136)};
  } else {
    sizes = {random.between(65, 140), random.between(17, 70),
             random.between(1100, 1300) / bytes_of(in)};
    if (random.chance(0.4)) sizes = {random.between(17, 24), random.between(257, 270), sizes.k};
  }
  if (random.chance(0.6)) {
    for (Index* size : {&sizes.m, &sizes.n, &sizes.k}) *size = round_up(*size, 8);
  }

  Sample sample = random_call_of(in, out, sizes, batch, random);
  auto op = decode<Matmul>(sample.op.view());
  op.tf32 = in == f32;
  sample.op = op;
  if (random.chance(0.3)) return sample;
  for (Layout* layout : {&sample.layouts[0], &sample.layouts[1], &sample.layouts.back()}) {
    const bool by_columns = layout != &sample.layouts.back() && random.chance(0.5);
    *layout = random_mappable_layout(layout->dtype, layout->shape, by_columns, random);
  }
  return sample;
}

Layout random_mappable_layout(DType dtype, const Dims& shape, bool by_columns, Random& random) {
  constexpr Index kSpanBytes = Index{160} << 10;
  const std::size_t last = shape.size() - 1;
  Dims padded = shape;
  if (by_columns) std::swap(padded[last - 1], padded[last]);
  const Index lines = Layout{.shape = padded}.size() / padded[last];
  const Index pitch = std::max(padded[last], kSpanBytes / bytes_of(dtype) / lines);
  padded[last] = round_up(pitch, 16) + 16 * random.between(0, 1);
  Layout layout{dtype, shape, Layout::row_major(dtype, padded).strides};
  if (by_columns) std::swap(layout.strides[last - 1], layout.strides[last]);
  return layout;
}

}  // namespace accy::matmul
