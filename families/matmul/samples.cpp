// Random calls, over which every candidate fits some.
#include "families/common/fold.hpp"
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/matmul/rules.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

constexpr Index kMostMultiplies = Index{1} << 20;
constexpr double kComplexShare = 0.2;

struct Sizes {
  Index m;
  Index n;
  Index k;
};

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

// With random layouts, fields and extras. Each factor has all or some of the batch's axes.
Sample random_call_of(DType a, DType b, DType out, const Sizes& sizes, const Dims& batch,
                      Random& random) {
  const auto [m, n, k] = sizes;
  const bool floating = is_inexact(accumulator_type(factor_type(a, b, out), out));
  const auto factor = [&](DType in, Index rows, Index columns, Index outer) {
    if (outer == 1 && random.chance(0.5)) return random_factor(in, {rows * columns}, random);
    Dims shape = random_part(batch, random);
    shape.push_back(rows);
    shape.push_back(columns);
    return random_factor(in, shape, random);
  };
  std::vector<Layout> layouts{factor(a, m, k, m), factor(b, k, n, n)};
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

// Matrices whose rows or columns are aligned lines, so far apart that TMA takes them.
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

// Reaches corners of the tensor-core kernels that sizes spread over the magnitudes seldom do: it
// crosses tiles and laps the ring of stages, or has more tiles than the GPU has multiprocessors, or
// is long enough to split.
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

  Sample sample = random_call_of(in, in, out, sizes, batch, random);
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

// One factor is quantised, or now and then both are. Blocks lie mostly along k.
Sample random_quantized_call(Random& random) {
  using enum DType;
  const DType type = random_quantized_type(random);
  const Index block = type_info(type).block_elements;
  const bool along_k = random.chance(0.8);
  Index rows = random_size(random.chance(0.5) ? 4 : 40, random);
  Index outers = random_size(70, random);
  Index k = random.chance(0.8) ? random_size(600, random) : random.between(2048, 2400);
  if (k > 2300) k += kMostPlainTerms - 2300;
  if (!along_k) k = std::min<Index>(k, 2100);
  (along_k ? k : outers) = round_up(along_k ? k : outers, block);
  rows = std::clamp<Index>(kMostMultiplies / (outers * k), 1, rows);
  const Index room = std::clamp<Index>(kMostMultiplies / (rows * outers * k), 1, 6);
  const Dims batch = random.chance(0.7) ? Dims{} : random_shape(2, room, random);

  const int side = random.chance(0.8) ? 1 : 0;
  const DType other = random.chance(0.7) ? f32 : random_type(random);
  const DType out = random.chance(0.8) ? f32 : random_type(random);
  Sample sample = side == 1 ? random_call_of(other, f32, out, {rows, outers, k}, batch, random)
                            : random_call_of(f32, other, out, {outers, rows, k}, batch, random);
  const auto quantize = [&](int i) {
    Layout& factor = sample.layouts[i];
    const int axis = std::max(factor.rank() - 1 - (along_k ? i : 1 - i), 0);
    factor = random_quantized_layout(type, factor.shape, axis, random);
  };
  quantize(side);
  if (along_k && random.chance(0.1)) quantize(1 - side);
  auto op = decode<Matmul>(sample.op.view());
  op.round_to_i8 = random.chance(0.5);
  sample.op = op;
  return sample;
}

// Activations by narrower weights that lie along k, with several stages and often several tiles.
Sample random_weights_call(Random& random) {
  using enum DType;
  const DType activations = random.pick({f32, f16, f16, bf16});
  const DType type = random.chance(0.7) ? random_quantized_type(random)
                                        : random.pick({activations == f32 ? f16 : i8, i8, u8});
  const Index rows =
      random.pick<Index>({1, random.between(2, 4), random.between(5, 16), random.between(17, 70)});
  const bool deep = random.chance(0.4);
  const Index k = round_up(deep ? random.between(2048, 2300) : random_size(800, random),
                           type_info(type).block_elements);
  const Index columns = deep ? random_size(20, random) : random.between(rows, 140);
  const Dims batch = deep || random.chance(0.7) ? Dims{} : Dims{2};
  Sample sample = random_call_of(activations, decoded_type(type), random.pick({f32, activations}),
                                 {rows, columns, k}, batch, random);
  Layout& b = sample.layouts[1];
  b = random_quantized_layout(type, b.shape, std::max(b.rank() - 2, 0), random);
  return sample;
}

// `in` is not bool.
Sample random_syrk_of(DType in, DType out, const DeviceInfo& device, Random& random) {
  // A complex product is four real ones.
  const Index parts = is_complex(in) ? 2 : 1;
  const Index most_multiplies = 2 * kMostMultiplies / (parts * parts);
  const bool floating = is_inexact(accumulator_type(in, out));

  // Some are long enough to split.
  const bool deep = random.chance(0.25);
  Index n = random_size((deep ? 30 : 200) / parts, random);
  Index k = deep ? random.between(2048, 3000)
                 : random_size(std::min<Index>(most_multiplies / (n * n), 600), random);
  if (random.chance(0.03)) k = 0;
  if (random.chance(0.4)) {
    n = round_up(n, 8);
    k = round_up(k, 8);
  }

  Syrk op{.uplo = random.pick({Uplo::lower, Uplo::upper, Uplo::full}), .trans = random.chance(0.5)};
  if (random.chance(0.3)) op.alpha = random.pick<Scalar>({0, -1, 3, floating ? 0.3 : 2});
  if (random.chance(0.3)) op.beta = random.pick<Scalar>({1, -2, floating ? 0.7 : 5});

  // On CUDA the smallest matrix costs a whole tile.
  const Index side = device.is_cuda() ? std::max<Index>(n, 64 / parts) : n;
  const Index room = std::clamp<Index>(most_multiplies / (side * side * (k + 32)), 1, 40);
  Dims shape = random.chance(0.5) ? Dims{} : random_shape(2, room, random);
  shape.push_back(op.trans ? k : n);
  shape.push_back(op.trans ? n : k);
  Layout a = random_layout(in, shape, Role::Access::read, random);
  const Layout c = random_layout(out, result_shape(op, a), Role::Access::write, random);
  if (device.is_cuda() && a.size() > 0 && random.chance(0.3)) {
    a = random_mappable_layout(in, shape, /*by_columns=*/false, random);
  }
  return {op, {a, c}};
}

DType random_complex_output(DType in, Random& random) {
  return random.chance(0.8) ? in : random_complex_type(random);
}

void draw_complex_scales(auto& op, Random& random) {
  if (random.chance(0.3)) op.alpha = random.pick({Scalar::complex(0, 1), Scalar::complex(0.3, -2)});
  if (random.chance(0.2)) op.beta = Scalar::complex(-1, 2);
}

// Each of the factors, the extras and c is mostly complex.
Sample random_complex_call(Random& random) {
  const auto [rows, columns, k] = random_sizes(random);
  const Sizes sizes{ceil_div(rows, 2), ceil_div(columns, 2), k};
  const bool small = sizes.m * sizes.n * k < kMostMultiplies / 32;
  const Dims batch = small && random.chance(0.5) ? random_shape(2, 8, random) : Dims{};
  const DType in = random_complex_type(random);
  const auto factor = [&] {
    return random.chance(0.8) ? in : random.pick({part_type(in), DType::f16, DType::i8});
  };
  const DType a = factor();
  const DType b = factor();
  Sample sample = random_call_of(a, b, random_complex_output(in, random), sizes, batch, random);

  auto op = decode<Matmul>(sample.op.view());
  op.conj_a = random.chance(0.3);
  op.conj_b = random.chance(0.3);
  draw_complex_scales(op, random);
  const std::size_t extras = sample.layouts.size() - kFixedTensors;
  const char* const epilogues[] = {"conj(x) - index(-1)", "x + e0", "x * e1 - e0"};
  if (!op.epilogue.empty()) op.epilogue = epilogues[extras];
  if (extras == 0 && (sample.layouts.back().rank() == 0 || random.chance(0.1))) {
    op.epilogue = "abs(x)";
    sample.layouts.back().dtype = part_type(in);
  }
  sample.op = op;
  return sample;
}

}  // namespace

Sample sample_matmul(const DeviceInfo& device, Random& random) {
  if (device.is_cuda() && random.chance(0.15)) return random_weights_call(random);
  if (device.is_cuda() && random.chance(0.4)) return random_tensor_call(device, random);
  if (random.chance(0.2)) return random_quantized_call(random);
  if (random.chance(kComplexShare)) return random_complex_call(random);
  DType a = random.chance(0.4) ? DType::f32 : random_type(random);
  if (a == DType::boolean) a = DType::i8;
  const DType b = random.chance(0.8) ? a : random_type(random);
  const DType out = random.chance(0.6) ? promoted_type(a, b) : random_type(random);
  const auto [m, n, k] = random_sizes(random);
  const Index room = std::clamp<Index>(kMostMultiplies / (m * n * (k + 32)), 1, 40);
  const Dims batch = random.chance(0.5) ? Dims{} : random_shape(3, room, random);
  return random_call_of(a, b, out, {m, n, k}, batch, random);
}

Sample sample_syrk(const DeviceInfo& device, Random& random) {
  using enum DType;
  if (random.chance(kComplexShare)) {
    const DType in = random_complex_type(random);
    Sample sample = random_syrk_of(in, random_complex_output(in, random), device, random);
    auto op = decode<Syrk>(sample.op.view());
    draw_complex_scales(op, random);
    sample.op = op;
    return sample;
  }
  DType in = random.chance(0.9) ? random.pick({f32, f32, f64, f16, bf16}) : random_type(random);
  if (in == boolean) in = i8;
  const DType out = random.chance(0.7) ? in : random.pick({f32, random_type(random)});
  return random_syrk_of(in, out, device, random);
}

// With a real a, it would be a syrk.
Sample sample_herk(const DeviceInfo& device, Random& random) {
  const DType in = random_complex_type(random);
  Sample sample = random_syrk_of(in, random_complex_output(in, random), device, random);
  const auto [uplo, trans, alpha, beta] = decode<Syrk>(sample.op.view());
  sample.op = Herk{uplo, trans, alpha, beta};
  return sample;
}

}  // namespace accy::matmul
