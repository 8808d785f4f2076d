#include "families/scan/seeded.hpp"

#include <cmath>
#include <optional>

#include "families/common/sampling.hpp"
#include "families/common/types.hpp"

namespace accy::scan {
namespace {

// Whole numbers to draw from.
struct Palette {
  Index low = 0;
  Index high = 0;
  Index step = 1;

  Index draw(Random& random) const { return low + step * random.between(0, (high - low) / step); }
};

constexpr Palette kWide{-(Index{1} << 61), Index{1} << 61};
constexpr Palette kBalanced{-8, 8};  // sums wander only as the root of the length
constexpr Palette kNatural{0, 3};
constexpr Palette kSigns{-1, 1, 2};
constexpr Palette kOnes{1, 1};

bool has_negatives(DType dtype) { return is_floating(dtype) || is_signed_integer(dtype); }

// Whether joining in order and joining in a tree agree exactly, on every aligned run of a sample.
bool groups_freely(const Operation& operation, const Palette& palette, DType input) {
  Random random(1);
  std::vector<Scalar> elements(512);
  for (Scalar& element : elements) element = convert(palette.draw(random), input);
  std::vector<Scalar> tree = elements;
  for (std::size_t width = 2; width <= elements.size(); width *= 2) {
    for (std::size_t first = 0; first < elements.size(); first += width) {
      tree[first] = operation.apply(tree[first], tree[first + width / 2]);
      Scalar serial = elements[first];
      for (std::size_t i = 1; i < width; ++i) serial = operation.apply(serial, elements[first + i]);
      const bool same = is_floating(operation.accumulator)
                            ? serial.as<double>() == tree[first].as<double>() &&
                                  std::abs(serial.as<double>()) < 0x1p20
                            : serial.as<Index>() == tree[first].as<Index>();
      if (!same) return false;
    }
  }
  return true;
}

// An expression may be associative, or exact, only on some values. This is the richest such set.
std::optional<Palette> exact_palette(const Operation& operation, DType input) {
  if (operation.combine.approximate()) return std::nullopt;
  const bool floating = is_floating(operation.accumulator);
  for (const Palette& palette : {kWide, kBalanced, kSigns, kNatural, kOnes}) {
    if (floating && (palette.high == kWide.high || (palette.low < 0 && !has_negatives(input)))) {
      continue;
    }
    if (groups_freely(operation, palette, input)) return palette;
  }
  return std::nullopt;
}

Palette palette_for(const Operation& operation, DType input) {
  if (operation.kind == Combine::expression)
    return exact_palette(operation, input).value_or(kNatural);
  if (input == DType::boolean) return {0, 1};
  if (!is_floating(operation.accumulator)) {
    // Even factors would soon leave nothing but zeros.
    return operation.kind == Combine::prod ? Palette{kWide.low + 1, kWide.high, 2} : kWide;
  }
  if (operation.kind == Combine::sum) return has_negatives(input) ? kBalanced : kNatural;
  if (operation.kind == Combine::prod) return has_negatives(input) ? kSigns : kOnes;
  return {-30'000, 30'000};
}

std::string_view random_combine(DType accumulator, Random& random) {
  if (random.chance(0.6)) return random.pick({"sum", "sum", "sum", "prod", "min", "max"});
  if (is_floating(accumulator) || random.chance(0.3)) {
    return random.pick({"b != 0 ? b : a", "abs(a) < abs(b) ? b : a"});
  }
  // The second composes shifts and reflections of the integers: it neither commutes nor forgets.
  return random.pick({"a ^ b", "a & 1 ? a - b : a + b"});
}

}  // namespace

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

void fill_values(const Operation& operation, const Tensor& x, Index length, Random& random) {
  const Palette palette = palette_for(operation, x.dtype());
  // Floating sums that only grow are thinned with zeros, to stay among the exact integers.
  const bool grows = is_floating(operation.accumulator) && palette.low == 0;
  const double density = grows ? 0x1p22 / static_cast<double>(length) : 1;
  // Stretches of zeros let an operator that skips them show that it carries across tiles.
  const bool has_gaps =
      operation.kind == Combine::expression && palette.step == 1 && palette.low <= 0;
  Index gap = 0;
  generate(x, [&]() -> Index {
    if (has_gaps && gap == 0 && random.chance(0.002)) gap = random_size(length, random) / 4;
    if (gap == 0) return random.chance(density) ? palette.draw(random) : 0;
    --gap;
    return 0;
  });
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

double scan_tolerance(const Operation& operation, DType input, DType output, Index length) {
  if (operation.kind != Combine::expression || !is_floating(operation.accumulator) ||
      exact_palette(operation, input)) {
    return 0;
  }
  if (!is_floating(output)) return 1;
  const auto epsilon = [](DType dtype) {
    return dtype == DType::f64 ? 0x1p-52 : dtype == DType::f32 ? 0x1p-23 : 0x1p-7;
  };
  return static_cast<double>(length + 16) * epsilon(operation.accumulator) + epsilon(output);
}

}  // namespace accy::scan
