#include "families/matmul/sample.hpp"

#include <array>
#include <cstring>

#include "families/common/fold.hpp"
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/matmul/signature.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

constexpr Index kMostMultiplies = Index{1} << 20;
// So many products of at most 9 add up exactly in f32, in any order, with room to spare.
constexpr Index kMostExactTerms = Index{1} << 20;

Sizes random_sizes(Random& random) {
  Sizes sizes{};
  if (random.chance(0.3)) {
    // Long enough to split.
    sizes = {random_size(12, random), random_size(24, random), random.between(2048, 3000)};
    // And a few to be summed in chains.
    if (sizes.k > 2900) sizes.k += kMostPlainTerms - 2900;
  } else if (random.chance(0.3)) {
    sizes = {random_size(8, random), random_size(300, random), random_size(300, random)};
  } else {
    sizes = {random_size(140, random), random_size(140, random), 0};
    const Index deepest = std::min<Index>(kMostMultiplies / (sizes.m * sizes.n), 600);
    if (random.chance(0.97)) sizes.k = random_size(deepest, random);
  }
  if (random.chance(0.3)) std::swap(sizes.m, sizes.n);
  if (random.chance(0.3)) {
    for (Index* size : {&sizes.m, &sizes.n, &sizes.k}) *size = round_up(*size, 4);
  }
  return sizes;
}

// A shape that broadcasts to `shape`.
Dims random_part(const Dims& shape, Random& random) {
  Dims part;
  for (const Index size : shape) {
    if (!part.empty() || random.chance(0.7)) part.push_back(random.chance(0.25) ? 1 : size);
  }
  return part;
}

// Mostly one of the two dense layouts, which the fast kernels ask for.
Layout random_factor(DType dtype, const Dims& shape, Random& random) {
  if (shape.size() < 2 || random.chance(0.5)) {
    return random_layout(dtype, shape, Role::Access::read, random);
  }
  return with_contiguous_rows(Layout::row_major(dtype, shape), int(shape.size()) - 2);
}

// Sets each element to one of 256 values of next(), or with chance 1 - density to zero.
template <class Next>
void fill_from(const Tensor& tensor, double density, Random& random, Next next) {
  if (tensor.size() == 0) return;
  std::array<std::uint64_t, 256> palette{};
  for (std::uint64_t& element : palette) store(&element, tensor.dtype(), next());

  Dims shape = tensor.shape();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] == 0) shape[axis] = 1;
  }
  const Walk walk = fold(shape, std::span(&tensor.strides(), 1));
  const int inner = walk.rank() - 1;
  const Tensor lines = view(tensor.data(), tensor.dtype(), without_axis(walk.sizes, inner),
                            without_axis(walk.strides[0], inner));
  const Index bytes = bytes_of(tensor.dtype());
  for_each_index(lines.shape(), [&](const Dims& index) {
    std::byte* line = element_at(lines, index);
    for (Index i = 0; i < walk.sizes[inner]; ++i) {
      const bool zero = density < 1 && !random.chance(density);
      const std::uint64_t element = zero ? 0 : palette[random.bits() % palette.size()];
      std::memcpy(line + i * walk.strides[0][inner] * bytes, &element, bytes);
    }
  });
}

}  // namespace

Sample random_call(Random& random) {
  DType in = random.chance(0.4) ? DType::f32 : random_type(random);
  if (in == DType::boolean) in = DType::i8;
  const DType out = random.chance(0.6) ? in : random_type(random);
  const auto [m, n, k] = random_sizes(random);
  const Index room = std::clamp<Index>(kMostMultiplies / (m * n * (k + 32)), 1, 40);
  const Dims batch = random.chance(0.5) ? Dims{} : random_shape(3, room, random);
  return random_call_of(in, out, {m, n, k}, batch, random);
}

Sample random_call_of(DType in, DType out, const Sizes& sizes, const Dims& batch, Random& random) {
  const auto [m, n, k] = sizes;
  const bool floating = is_floating(accumulator_type(in, out));
  const auto factor = [&](Index rows, Index columns, Index outer) {
    if (outer == 1 && random.chance(0.5)) return random_factor(in, {rows * columns}, random);
    Dims shape = random_part(batch, random);
    shape.push_back(rows);
    shape.push_back(columns);
    return random_factor(in, shape, random);
  };
  std::vector<Layout> layouts{factor(m, k, m), factor(k, n, n)};
  const Dims shape = result_shape(layouts[0], layouts[1]);

  Matmul op;
  if (random.chance(0.3)) op.alpha = random.pick<Scalar>({0, -1, 3, floating ? 0.3 : 2});
  if (random.chance(0.3)) op.beta = random.pick<Scalar>({1, -2, floating ? 0.7 : 5});
  if (random.chance(0.3)) {
    const Index extras = random.between(0, 2);
    const char* const real[] = {"relu(x)", "gelu(x + e0)", "x * e1 - e0"};
    const char* const whole[] = {"max(x, 1)", "x + e0", "x > e0 ? x ^ i8(e1) : e0"};
    op.epilogue = (floating ? real : whole)[extras];
    for (Index extra = 0; extra < extras; ++extra) {
      layouts.push_back(random_layout(random.chance(0.5) ? out : random_type(random),
                                      random_part(shape, random), Role::Access::read, random));
    }
  }
  layouts.push_back(random_layout(out, shape, Role::Access::write, random));
  return {op, std::move(layouts)};
}

void fill_exactly(const Matmul& op, std::span<const Tensor> tensors, Random& random) {
  const Tensor& c = tensors.back();
  const bool floating = is_floating(accumulator_type(tensors[0].dtype(), c.dtype()));
  const auto small = [&](DType dtype) { return random.between(has_negatives(dtype) ? -3 : 0, 3); };

  if (classify(op.alpha) != ScalarClass::zero) {
    const Index k = tensors[0].shape()[tensors[0].rank() - 1];
    const bool thinned = floating && k > kMostExactTerms;
    const auto repeats = [&](int i) {
      return tensors[i].strides()[std::max(tensors[i].rank() - 1 - i, 0)] == 0;
    };
    // Thinning one factor bounds the terms, unless it repeats one element all along k. It is
    // filled last, since syrk's two factors are the same memory.
    const int thin = repeats(0) ? 1 : 0;
    for (const int i : {1 - thin, thin}) {
      double density = 1;
      if (thinned && i == thin) density = repeats(i) ? 0 : double(kMostExactTerms) / double(k);
      fill_from(tensors[i], density, random, [&]() -> Scalar {
        // Integer sums wrap alike in any order. A bool result needs some that are zero.
        if (!floating && c.dtype() != DType::boolean) return random.bits();
        return small(tensors[i].dtype());
      });
    }
  }
  for (const Tensor& extra : tensors.subspan(2, tensors.size() - kFixedTensors)) {
    fill_from(extra, 1, random, [&] { return small(extra.dtype()); });
  }
  if (classify(op.beta) != ScalarClass::zero) {
    // With powers of two, beta * c is exact, and so the same whether or not it is fused.
    const int sign = has_negatives(c.dtype()) ? -1 : 1;
    fill_from(c, 1, random,
              [&] { return random.pick({0, 1, 2, 4, 8, sign, 2 * sign, 16 * sign}); });
  }
}

double tolerance_of(const Matmul& op, std::span<const Layout> tensors) {
  const DType out = tensors.back().dtype;
  const DType accumulator = accumulator_type(tensors[0].dtype, out);
  const auto epilogue = parse_epilogue(op, tensors);
  if (!is_floating(accumulator)) return epilogue && epilogue->approximate() ? 1 : 0;
  // Scaling by 0.3 rounds, and a right kernel may fuse it with what follows, or scale partial sums.
  const auto rounds = [](Scalar factor) {
    return classify(factor.as<double>() * 16) == ScalarClass::fractional;
  };
  const auto fraction = [](Scalar factor) { return classify(factor) == ScalarClass::fractional; };
  const bool inexact_epilogue =
      epilogue && (epilogue->approximate() || fraction(op.alpha) || fraction(op.beta));
  if (!rounds(op.alpha) && !rounds(op.beta) && !inexact_epilogue) return 0;
  // The last bits can tip the output's own rounding.
  switch (out) {
    case DType::f64: return 0x1p-44;
    case DType::f32: return 0x1p-16;
    case DType::f16: return 0x1p-10;
    case DType::bf16: return 0x1p-7;
    default: return 1;
  }
}

}  // namespace accy::matmul
