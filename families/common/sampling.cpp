#include "families/common/sampling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <numeric>

#include "families/common/fold.hpp"

namespace accy {

Layout random_layout(DType dtype, const Dims& shape, Role::Access access, Random& random) {
  Layout layout = Layout::row_major(dtype, shape);
  if (random.chance(0.5)) return layout;

  std::vector<int> innermost_first(shape.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (random.chance(0.5)) {
    for (int i = layout.rank() - 1; i > 0; --i) {
      std::swap(innermost_first[i], innermost_first[random.between(0, i)]);
    }
  }
  Index stride = random.chance(0.2) ? 2 : 1;
  for (const int axis : innermost_first) {
    if (access == Role::Access::read && random.chance(0.05)) {
      layout.strides[axis] = 0;
      continue;
    }
    layout.strides[axis] = random.chance(0.15) ? -stride : stride;
    stride *= std::max<Index>(shape[axis], 1);
    if (random.chance(0.3)) stride += random.pick<Index>({1, 3, 4, 16});
  }
  return layout;
}

Index random_size(Index largest, Random& random) {
  auto size = static_cast<Index>(std::pow(double(largest) + 1, random.unit()));
  if (random.chance(0.4)) {
    size = static_cast<Index>(std::bit_ceil(std::uint64_t(size))) + random.between(-1, 1);
  }
  return std::clamp<Index>(size, 1, largest);
}

Dims random_shape(int max_rank, Index max_elements, Random& random) {
  Dims shape;
  for (Index axes = random.between(0, max_rank); axes > 0; --axes) {
    shape.push_back(random_size(max_elements, random));
    max_elements /= shape[shape.size() - 1];
    std::swap(shape[shape.size() - 1], shape[random.bits() % shape.size()]);
  }
  return shape;
}

DType random_type(Random& random) { return kRealTypes[random.bits() % std::size(kRealTypes)]; }

DType random_quantized_type(Random& random) {
  while (true) {
    const DType dtype = kAllTypes[random.bits() % kAllTypes.size()];
    if (is_quantized(dtype)) return dtype;
  }
}

Layout random_quantized_layout(DType dtype, const Dims& shape, int block_axis, Random& random) {
  const Index padding = random.pick({0, 0, 0, 1, 3}) * type_info(dtype).block_elements;
  const Layout rows =
      random_layout(DType::u8, without_axis(shape, block_axis), Role::Access::read, random);
  Layout layout{dtype, shape, shape};
  for (int axis = 0, outer = 0; axis < layout.rank(); ++axis) {
    layout.strides[axis] =
        axis == block_axis ? 1 : rows.strides[outer++] * (shape[block_axis] + padding);
  }
  return layout;
}

DType random_complex_type(Random& random) { return random.pick({DType::c64, DType::c128}); }

std::pair<DType, DType> random_types(double same, Random& random) {
  const bool complex = random.chance(0.15);
  const DType output = complex ? random_complex_type(random) : random_type(random);
  if (random.chance(same)) return {output, output};
  return {complex && random.chance(0.5) ? random_complex_type(random) : random_type(random),
          output};
}

void fill_for_casting(const Tensor& tensor, Random& random) {
  const DType dtype = tensor.dtype();
  if (is_quantized(dtype)) {
    return fill_weights(tensor, random, random.pick({Weights::whole, Weights::fractional}));
  }
  generate(tensor, [&]() -> Scalar {
    if (dtype == DType::boolean) return random.chance(0.5);
    const Index magnitude = random.between(0, dtype == DType::f16 ? 15 : 63);
    const auto real = [&] {
      return std::ldexp(2 * random.unit() - 1, static_cast<int>(magnitude));
    };
    if (is_complex(dtype)) return std::complex{real(), real()};
    if (!is_floating(dtype)) return static_cast<Index>(random.bits()) >> magnitude;
    return real();
  });
}

void move_element(const Tensor& from, const Dims& source, const Tensor& to, const Dims& target) {
  if (from.dtype() == to.dtype()) {
    std::memmove(element_at(to, target), element_at(from, source), size_of(to.dtype()));
  } else {
    store_at(to, target, load_at(from, source));
  }
}

std::vector<Layout> layouts_of(std::span<const Tensor> tensors) {
  std::vector<Layout> layouts;
  for (const Tensor& tensor : tensors) layouts.push_back(Layout::of(tensor));
  return layouts;
}

}  // namespace accy
