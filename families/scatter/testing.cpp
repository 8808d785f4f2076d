// What selftest and the tuner use of Scatter: seeded calls and data, and the reference.
#include <unordered_map>

#include "families/common/sampling.hpp"
#include "families/scatter/problem.hpp"

namespace accy::scattering {
namespace {

Sample sample_scatter(const DeviceInfo& device, Random& random) {
  const auto [input, output] = random_types(0.7, random);
  Scatter op;
  if (random.chance(0.75)) {
    op.combine = random_combine(accumulator_type(input, output), random);
  }
  Dims shape = random.chance(0.3) ? Dims{} : random_shape(2, 150, random);
  const Index budget = (device.is_cuda() ? 3'000 : 40'000) / Layout{.shape = shape}.size();
  const Index axis = random.between(0, std::ssize(shape));
  shape.push_back(random_size(100, random));
  std::swap(shape[axis], shape[shape.size() - 1]);
  op.axis = random.chance(0.5) ? axis : axis - std::ssize(shape);
  const Layout out = random_layout(output, shape, Role::Access::write, random);
  const Layout indices = random_layout(random.pick({DType::i32, DType::i64}),
                                       random_shape(2, budget, random), Role::Access::read, random);
  const Dims values = random.chance(0.1) ? Dims{} : selected_shape(op, indices, out);
  return {op, {random_layout(input, values, Role::Access::read, random), indices, out}};
}

void fill(const Scatter& op, std::span<const Tensor> tensors, Random& random) {
  const Tensor& indices = tensors[kIndices];
  const Tensor& out = tensors[kOut];
  const std::optional<Combiner> combiner = combiner_of(op, tensors[kValues].dtype(), out.dtype());
  for (const Tensor& terms : {tensors[kValues], out}) {
    combiner ? fill_for_combining(*combiner, terms, indices.size() + 1, random)
             : fill_for_casting(terms, random);
  }
  Index size = out.shape()[axis_of(op, Layout::of(out))];
  if (indices.dtype() == DType::i32) size = std::min(size, Index{1} << 31);
  generate(indices, [&] {
    return size == 0 ? 0 : random.between(0, size - 1) - (random.chance(0.01) ? size : 0);
  });
}

double tolerance(const Scatter& op, std::span<const Layout> tensors) {
  const DType input = tensors[kValues].dtype;
  const DType output = tensors[kOut].dtype;
  const std::optional<Combiner> combiner = combiner_of(op, input, output);
  return combiner ? combining_tolerance(*combiner, input, output, tensors[kIndices].size() + 1) : 0;
}

void reference(const Scatter& op, std::span<const Tensor> tensors) {
  const Tensor& indices = tensors[kIndices];
  const Tensor& out = tensors[kOut];
  const int axis = axis_of(op, Layout::of(out));
  const Tensor values =
      broadcast_to(tensors[kValues], selected_shape(op, Layout::of(indices), Layout::of(out)));
  const std::optional<Combiner> combiner = combiner_of(op, values.dtype(), out.dtype());
  auto* const origin = static_cast<std::byte*>(out.data());
  std::unordered_map<Index, Scalar> totals;  // of the selected elements of out, by their offsets
  for_each_index(values.shape(), [&](const Dims& source) {
    const std::span<const Index> place(source.data(), source.size());
    const std::size_t rank = indices.shape().size();
    const auto index = load_at(indices, place.subspan(axis, rank)).as<Index>();
    Dims target(place.first(axis));
    target.push_back(index < 0 ? index + out.shape()[axis] : index);
    for (const Index later : place.subspan(axis + rank)) target.push_back(later);
    if (!combiner) return move_element(values, source, out, target);
    const Scalar initial = convert(load_at(out, target), combiner->accumulator);
    Scalar& total = totals.try_emplace(element_at(out, target) - origin, initial).first->second;
    total = combiner->apply(total, convert(load_at(values, source), combiner->accumulator));
  });
  for (const auto& [offset, total] : totals) store(origin + offset, out.dtype(), total);
}

}  // namespace

Testing<Scatter> scatter_testing() { return {sample_scatter, fill, reference, tolerance}; }

}  // namespace accy::scattering
