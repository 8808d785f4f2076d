// What selftest and the tuner use of SegmentSum: seeded calls and data, and reference.
#include <algorithm>

#include "families/common/sampling.hpp"
#include "families/segment_sum/problem.hpp"

namespace accy::segments {
namespace {

Sample sample_segment_sum(const DeviceInfo& device, Random& random) {
  const auto [input, output] = random_types(0.6, random);
  const Dims row = random_shape(2, device.is_cuda() ? 80 : 200, random);
  const Index columns = Layout{.shape = row}.size();
  Dims shape{random_size((device.is_cuda() ? 12'000 : 60'000) / columns, random)};
  for (const Index size : row) shape.push_back(size);
  const Index segments = random_size(device.is_cuda() ? 1 + 40 / columns : 2'000 / columns, random);
  const Layout x = random_layout(input, shape, Role::Access::read, random);
  const Layout offsets = random_layout(random.pick({DType::i32, DType::i64}), {segments + 1},
                                       Role::Access::read, random);
  shape[0] = segments;
  return {SegmentSum{}, {x, offsets, random_layout(output, shape, Role::Access::write, random)}};
}

// Cuts at random places, which usually cover all of x.
void fill(const SegmentSum& /*op*/, std::span<const Tensor> tensors, Random& random) {
  const Tensor& offsets = tensors[1];
  Index rows = tensors[0].shape()[0];
  fill_for_combining(Combiner("sum", "", tensors[0].dtype(), tensors[2].dtype()), tensors[0], rows,
                     random);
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

void reference(const SegmentSum& /*op*/, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const Tensor& out = tensors[2];
  const Combiner combiner("sum", "", x.dtype(), out.dtype());
  const auto offset = [&](Index i) { return load_at(tensors[1], {&i, 1}).as<Index>(); };
  for_each_index(out.shape(), [&](const Dims& target) {
    Scalar total = combiner.identity.evaluate({});
    Dims source = target;
    const Index end = offset(target[0] + 1);
    for (source[0] = offset(target[0]); source[0] < end; ++source[0]) {
      total = combiner.apply(total, convert(load_at(x, source), combiner.accumulator));
    }
    store_at(out, target, total);
  });
}

}  // namespace

Testing<SegmentSum> segment_sum_testing() { return {sample_segment_sum, fill, reference}; }

}  // namespace accy::segments
