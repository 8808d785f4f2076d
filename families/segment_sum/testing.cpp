// What selftest and the tuner use of SegmentSum and SegmentReduce: seeded calls and data, and
// the reference.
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

Sample sample_segment_reduce(const DeviceInfo& device, Random& random) {
  Sample sample = sample_segment_sum(device, random);
  const Layout& x = sample.layouts[0];
  const Layout& out = sample.layouts[2];
  const bool has_room = out.shape[0] <= x.shape[0];
  sample.op = SegmentReduce{.combine = random_combine(accumulator_type(x.dtype, out.dtype), random),
                            .identity = has_room && random.chance(0.6) ? "" : "1"};
  return sample;
}

// Cuts at random places, which usually cover all of x.
template <class Op>
void fill(const Op& op, std::span<const Tensor> tensors, Random& random) {
  const Tensor& offsets = tensors[1];
  const Combiner combiner = combiner_of(reduction_of(op), tensors[0].dtype(), tensors[2].dtype());
  Index rows = tensors[0].shape()[0];
  fill_for_combining(combiner, tensors[0], rows, random);
  if (offsets.dtype() == DType::i32) rows = std::min(rows, (Index{1} << 31) - 1);
  // Without an identity, a row is set aside for each segment.
  const Index least = combiner.has_identity ? 0 : 1;
  rows = std::max<Index>(rows - least * (offsets.size() - 1), 0);
  std::vector<Index> cuts(offsets.size());
  for (Index& cut : cuts) cut = random.between(0, rows);
  std::ranges::sort(cuts);
  if (random.chance(0.75)) {
    cuts.front() = 0;
    cuts.back() = rows;
  }
  for (Index i = 0; i < offsets.size(); ++i) store_at(offsets, Dims{i}, cuts[i] + least * i);
}

double tolerance(const SegmentReduce& op, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  const DType output = tensors[2].dtype;
  return combining_tolerance(combiner_of(op, x.dtype, output), x.dtype, output, x.shape[0]);
}

template <class Op>
void reference(const Op& op, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const Tensor& out = tensors[2];
  const Combiner combiner = combiner_of(reduction_of(op), x.dtype(), out.dtype());
  const auto offset = [&](Index i) { return load_at(tensors[1], {&i, 1}).as<Index>(); };
  for_each_index(out.shape(), [&](const Dims& target) {
    std::optional<Scalar> total;
    Dims source = target;
    const Index end = offset(target[0] + 1);
    for (source[0] = offset(target[0]); source[0] < end; ++source[0]) {
      const Scalar element = convert(load_at(x, source), combiner.accumulator);
      total = total ? combiner.apply(*total, element) : element;
    }
    store_at(out, target, total ? *total : combiner.identity.evaluate({}));
  });
}

}  // namespace

Testing<SegmentSum> segment_sum_testing() { return {sample_segment_sum, fill, reference}; }
Testing<SegmentReduce> segment_reduce_testing() {
  return {sample_segment_reduce, fill, reference, tolerance};
}

}  // namespace accy::segments
