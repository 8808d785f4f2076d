// What selftest and the tuner use of Gather, TakeAlongAxis and Compact: seeded calls and data, and
// references.
#include "families/common/sampling.hpp"
#include "families/gather/problem.hpp"

namespace accy::gathering {
namespace {

// Mostly rows, but also single weights out of the blocks.
Sample sample_embeddings(Random& random) {
  const DType type = random_quantized_type(random);
  const Dims shape{random_size(50, random), random.between(1, 3) * type_info(type).block_elements};
  const int axis = random.chance(0.2) ? 1 : 0;
  const Dims picks = random_shape(2, 12, random);
  const DType output = random.chance(0.6) ? DType::f32 : random_type(random);
  return {Gather{axis},
          {random_quantized_layout(type, shape, 1, random),
           random_layout(random.pick({DType::i32, DType::i64}), picks, Role::Access::read, random),
           random_layout(output, gathered_shape(shape, picks, axis), Role::Access::write, random)}};
}

Sample sample_gather(const DeviceInfo& device, Random& random) {
  if (random.chance(0.2)) return sample_embeddings(random);
  const auto [input, output] = random_types(0.7, random);
  Dims shape = random_shape(2, 300, random);
  const Index budget = (device.is_cuda() ? 8'000 : 40'000) / Layout{.shape = shape}.size();
  const Index axis = random.between(0, std::ssize(shape));
  shape.push_back(random_size(100, random));
  std::swap(shape[axis], shape[shape.size() - 1]);
  const Dims picks = random_shape(2, budget, random);
  const Dims out_shape = gathered_shape(shape, picks, static_cast<int>(axis));
  return {Gather{random.chance(0.5) ? axis : axis - std::ssize(shape)},
          {random_layout(input, shape, Role::Access::read, random),
           random_layout(random.pick({DType::i32, DType::i64}), picks, Role::Access::read, random),
           random_layout(output, out_shape, Role::Access::write, random)}};
}

template <Indexed Op>
void fill(const Op& op, std::span<const Tensor> tensors, Random& random) {
  fill_for_casting(tensors[0], random);
  Index size = tensors[0].shape()[axis_of(op, Layout::of(tensors[0]))];
  if (size == 0 && tensors[2].size() != 0) refuse("no index is valid for an empty axis");
  if (tensors[1].dtype() == DType::i32) size = std::min(size, Index{1} << 31);
  generate(tensors[1], [&] { return size == 0 ? 0 : random.between(-size, size - 1); });
}

void reference(const Gather& op, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const Tensor& indices = tensors[1];
  const int axis = axis_of(op, Layout::of(x));
  for_each_index(tensors[2].shape(), [&](const Dims& target) {
    const std::span<const Index> place(target.data(), target.size());
    const std::size_t rank = indices.shape().size();
    const auto index = load_at(indices, place.subspan(axis, rank)).as<Index>();
    Dims source(place.first(axis));
    source.push_back(index < 0 ? index + x.shape()[axis] : index);
    for (const Index later : place.subspan(axis + rank)) source.push_back(later);
    move_element(x, source, tensors[2], target);
  });
}

Sample sample_take_along_axis(const DeviceInfo& device, Random& random) {
  const auto [input, output] = random_types(0.7, random);
  Dims shape = random_shape(2, 300, random);
  const Index budget = (device.is_cuda() ? 8'000 : 40'000) / Layout{.shape = shape}.size();
  const Index axis = random.between(0, std::ssize(shape));
  shape.push_back(random_size(budget, random));
  std::swap(shape[axis], shape[shape.size() - 1]);
  // Each other axis may be broadcast, in either input. Whole rows move if the indices' last is.
  Dims x = shape;
  Dims picks = shape;
  for (Index other = 0; other < std::ssize(shape); ++other) {
    if (other != axis && random.chance(0.5)) (random.chance(0.2) ? x : picks)[other] = 1;
  }
  x[axis] = random_size(100, random);
  return {TakeAlongAxis{random.chance(0.5) ? axis : axis - std::ssize(shape)},
          {random_layout(input, x, Role::Access::read, random),
           random_layout(random.pick({DType::i32, DType::i64}), picks, Role::Access::read, random),
           random_layout(output, shape, Role::Access::write, random)}};
}

void reference(const TakeAlongAxis& op, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const Tensor indices = broadcast_to(tensors[1], tensors[2].shape());
  const int axis = axis_of(op, Layout::of(x));
  for_each_index(indices.shape(), [&](const Dims& target) {
    Dims source = target;
    for (int other = 0; other < x.rank(); ++other) source[other] %= x.shape()[other];
    const auto index = load_at(indices, target).as<Index>();
    source[axis] = index < 0 ? index + x.shape()[axis] : index;
    move_element(x, source, tensors[2], target);
  });
}

Sample sample_compact(const DeviceInfo& device, Random& random) {
  const auto [input, output] = random_types(0.7, random);
  const Dims row = random_shape(2, 100, random);
  const Index most = (device.is_cuda() ? 14'000 : 60'000) / Layout{.shape = row}.size();
  const Index rows =
      random.chance(0.5) ? random.between(most / 2, most) : random_size(most, random);
  Dims shape{rows};
  for (const Index size : row) shape.push_back(size);
  const DType mask = random.chance(0.6) ? DType::boolean : random_type(random);
  return {Compact{},
          {random_layout(input, shape, Role::Access::read, random),
           random_layout(mask, {rows}, Role::Access::read, random),
           random_layout(output, shape, Role::Access::write, random),
           Layout::row_major(random.pick({DType::i32, DType::i64}), {})}};
}

// Stretches of every length, in which none, some or all rows are kept.
void fill(const Compact& /*op*/, std::span<const Tensor> tensors, Random& random) {
  fill_for_casting(tensors[0], random);
  Index left = 0;
  double density = 0;
  generate(tensors[1], [&] {
    if (left-- == 0) {
      left = random_size(3000, random);
      density = random.pick({0.0, 0.05, 0.5, 0.5, 0.5, 1.0});
    }
    return random.chance(density) ? random.pick({1, 2, -1, -128}) : 0;
  });
}

void reference(const Compact& /*op*/, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const Tensor& mask = tensors[1];
  Dims one_row = x.shape();
  one_row[0] = 1;
  Index kept = 0;
  for (Index row = 0; row < x.shape()[0]; ++row) {
    if (load_at(mask, {&row, 1}).as<double>() == 0) continue;
    for_each_index(one_row, [&](Dims source) {
      Dims target = source;
      source[0] = row;
      target[0] = kept;
      move_element(x, source, tensors[2], target);
    });
    ++kept;
  }
  store(tensors[3].data(), tensors[3].dtype(), kept);
}

}  // namespace

Testing<Gather> gather_testing() { return {sample_gather, fill, reference}; }
Testing<TakeAlongAxis> take_along_axis_testing() {
  return {sample_take_along_axis, fill, reference};
}
Testing<Compact> compact_testing() { return {sample_compact, fill, reference}; }

}  // namespace accy::gathering
