// What selftest and the tuner use of Reduce: seeded calls and data, and reference.
#include "families/common/sampling.hpp"
#include "families/reduce/problem.hpp"

namespace accy::reducing {
namespace {

Sample sample_reduce(const DeviceInfo& device, Random& random) {
  const auto [input, output] = random_types(0.6, random);
  Reduce reduce{.combine = random_combine(accumulator_type(input, output), random)};
  const Index budget = device.is_cuda() ? 20'000 : 100'000;
  Dims shape = random_shape(4, budget, random);
  if (random.chance(0.4)) {
    // Long totals, which are split, along either axis.
    const Index few = random_size(40, random);
    shape = {few, random.between(budget / 2, budget) / few};
    const Index axis = random.between(0, 1);
    std::swap(shape[1], shape[axis]);
    reduce.axes = {axis};
  } else if (random.chance(0.2)) {
    // Many short ones.
    shape = {random.between(8, 200), random_size(32, random)};
    reduce.axes = {1};
  } else {
    for (Index axis = 0; axis < std::ssize(shape); ++axis) {
      if (random.chance(0.5))
        reduce.axes.push_back(axis - random.between(0, 1) * std::ssize(shape));
    }
  }
  const Layout x = random_layout(input, shape, Role::Access::read, random);
  const ReducedAxes axes(reduce, x);
  const Dims& out_shape = random.chance(0.3) ? axes.kept : axes.dropped;
  return {reduce, {x, random_layout(output, out_shape, Role::Access::write, random)}};
}

void fill(const Reduce& reduce, std::span<const Tensor> tensors, Random& random) {
  const Tensor& x = tensors[0];
  fill_for_combining(Combiner(reduce.combine, reduce.identity, x.dtype(), tensors[1].dtype()), x,
                     ReducedAxes(reduce, Layout::of(x)).length(), random);
}

double tolerance(const Reduce& reduce, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  return combining_tolerance(Combiner(reduce.combine, reduce.identity, x.dtype, tensors[1].dtype),
                             x.dtype, tensors[1].dtype, ReducedAxes(reduce, x).length());
}

void reference(const Reduce& reduce, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const Tensor& out = tensors[1];
  const Combiner combiner(reduce.combine, reduce.identity, x.dtype(), out.dtype());
  const ReducedAxes axes(reduce, Layout::of(x));
  for_each_index(axes.kept, [&](const Dims& corner) {
    std::optional<Scalar> total;
    Dims index = corner;
    for_each_index(axes.total, [&](const Dims& within) {
      for (std::size_t axis = 0; axis < index.size(); ++axis) {
        index[axis] = corner[axis] + within[axis];
      }
      const Scalar element = convert(load_at(x, index), combiner.accumulator);
      total = total ? combiner.apply(*total, element) : element;
    });
    Dims place;
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
      if (out.shape() == axes.kept || !axes.is_reduced[axis]) place.push_back(corner[axis]);
    }
    store_at(out, place, total ? *total : combiner.identity.evaluate({}));
  });
}

}  // namespace

Testing<Reduce> reduce_testing() { return {sample_reduce, fill, reference, tolerance}; }

}  // namespace accy::reducing
