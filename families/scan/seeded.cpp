#include "families/scan/seeded.hpp"

#include "families/common/combiner_data.hpp"
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"

namespace accy::scan {

Sample sample_scan(const DeviceInfo& device, Random& random) {
  const DType input = random_type(random);
  const DType output = random.chance(0.6) ? input : random_type(random);
  Scan scan{.combine = random_combine(accumulator_type(input, output), random),
            .exclusive = random.chance(0.3),
            .reverse = random.chance(0.3)};
  if (scan.exclusive && classify_combine(scan.combine) == Combine::expression) scan.identity = "0";

  const Index budget = device.is_cuda() ? 60'000 : 200'000;
  const bool long_rows = random.chance(0.4);
  const Index length = long_rows ? random.between(budget / 12, budget) : random_size(2000, random);
  const Dims others = random_shape(3, std::min<Index>(budget / length, 600), random);
  const Index axis = long_rows ? std::ssize(others) : random.between(0, std::ssize(others));
  Dims shape = others;
  shape.push_back(length);
  std::swap(shape[axis], shape[others.size()]);
  scan.axis = random.chance(0.5) ? axis : axis - std::ssize(shape);

  const bool dense = random.chance(0.5);
  const auto layout = [&](DType dtype, Role::Access access) {
    return dense ? Layout::row_major(dtype, shape) : random_layout(dtype, shape, access, random);
  };
  Sample sample{scan, {layout(input, Role::Access::read)}};
  if (random.chance(0.35)) {
    sample.layouts.push_back(layout(random.pick({DType::boolean, DType::u8}), Role::Access::read));
  }
  sample.layouts.push_back(layout(output, Role::Access::write));
  return sample;
}

void fill_heads(const Tensor& heads, Index length, Random& random) {
  // Segments of every order of length, from one element to many tiles.
  Index left = 0;
  generate(heads, [&] {
    if (left-- > 0) return 0;
    left = random_size(length, random) - 1;
    return random.pick({1, 1, 2, 128, 255});
  });
}

}  // namespace accy::scan
