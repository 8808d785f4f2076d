// What selftest and the tuner use of Scan: seeded calls and data, and reference.
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/scan/problem.hpp"

namespace accy::scan {
namespace {

void fill_heads(const Tensor& heads, Index length, Random& random) {
  // Segments of every order of length, from one element to many tiles.
  Index left = 0;
  generate(heads, [&] {
    if (left-- > 0) return 0;
    left = random_size(length, random) - 1;
    return random.pick({1, 1, 2, 128, 255});
  });
}

// The row of `index`, whose place along the axis is overwritten.
void reference_row(const Scan& scan, const Operation& operation, std::span<const Tensor> tensors,
                   int axis, Dims index) {
  const Tensor& x = tensors.front();
  const Tensor& out = tensors.back();
  const Index length = x.shape()[axis];
  const auto is_head = [&](Index i) {
    if (i == 0 || i == length) return true;
    index[axis] = i;
    return tensors.size() == 3 && *element_at(tensors[1], index) != std::byte{0};
  };
  const Scalar identity = operation.identity.evaluate({});
  Scalar total;
  for (Index done = 0; done < length; ++done) {
    const Index i = scan.reverse ? length - 1 - done : done;
    const bool restart = is_head(scan.reverse ? i + 1 : i);
    index[axis] = i;
    const Scalar element = convert(load_at(x, index), operation.accumulator);
    const Scalar before = restart ? identity : total;
    total = restart && !operation.seeded ? element : operation.apply(before, element);
    store_at(out, index, scan.exclusive ? before : total);
  }
}

Sample sample_scan(const DeviceInfo& device, Random& random) {
  const auto [input, output] = random_types(0.6, random);
  Scan scan{.combine = random_combine(accumulator_type(input, output), random),
            .exclusive = random.chance(0.3),
            .reverse = random.chance(0.3)};
  if (scan.exclusive && classify_combine(scan.combine) == Combine::expression) scan.identity = "0";

  const Index budget = device.is_cuda() ? 60'000 : 200'000;
  const bool long_rows = random.chance(0.4);
  const bool short_rows = !long_rows && random.chance(0.3);
  const Index length = long_rows ? random.between(budget / 12, budget)
                                 : random_size(short_rows ? 160 : 2000, random);
  const Dims others = short_rows ? Dims{random.between(8, 200)}
                                 : random_shape(3, std::min<Index>(budget / length, 600), random);
  const Index axis =
      long_rows || short_rows ? std::ssize(others) : random.between(0, std::ssize(others));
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

void fill(const Scan& scan, std::span<const Tensor> tensors, Random& random) {
  const Tensor& x = tensors.front();
  const Index length = x.shape()[normalize_axis(scan.axis, Layout::of(x), "x")];
  fill_for_combining(Operation(scan, x.dtype(), tensors.back().dtype()), x, length, random);
  if (tensors.size() == 3) fill_heads(tensors[1], length, random);
}

double tolerance(const Scan& scan, std::span<const Layout> tensors) {
  const Layout& x = tensors.front();
  const DType output = tensors.back().dtype;
  return combining_tolerance(Operation(scan, x.dtype, output), x.dtype, output,
                             x.shape[normalize_axis(scan.axis, x, "x")]);
}

void reference(const Scan& scan, std::span<const Tensor> tensors) {
  const Tensor& x = tensors.front();
  const Operation operation(scan, x.dtype(), tensors.back().dtype());
  const int axis = normalize_axis(scan.axis, Layout::of(x), "x");
  Dims row_starts = x.shape();
  row_starts[axis] = 1;
  for_each_index(row_starts,
                 [&](const Dims& index) { reference_row(scan, operation, tensors, axis, index); });
}

}  // namespace

Testing<Scan> scan_testing() { return {sample_scan, fill, reference, tolerance}; }

}  // namespace accy::scan
