// Operators and data for selftest and the tuner, on which every grouping of a total agrees.
#include <cmath>
#include <complex>

#include "families/common/sampling.hpp"
#include "families/common/types.hpp"

namespace accy {
namespace {

// Whole numbers to draw from.
struct Palette {
  Index low = 0;
  Index high = 0;
  Index step = 1;

  Index whole(Random& random) const { return low + step * random.between(0, (high - low) / step); }

  // Where the numbers are units, so are the complex ones, whose products then stay exact.
  Scalar draw(DType dtype, Random& random) const {
    const Index first = whole(random);
    if (!is_complex(dtype)) return first;
    if (high > 1) return Scalar::complex(double(first), double(whole(random)));
    return low < 0 && random.chance(0.5) ? Scalar::complex(0, double(first)) : first;
  }
};

constexpr Palette kWide{-(Index{1} << 61), Index{1} << 61};
constexpr Palette kBalanced{-8, 8};  // sums wander only as the root of the length
constexpr Palette kNatural{0, 3};
constexpr Palette kSigns{-1, 1, 2};
constexpr Palette kOnes{1, 1};

// Whether joining in order and joining in a tree agree exactly, on every aligned run of a sample.
bool groups_freely(const Combiner& combiner, const Palette& palette, DType input) {
  Random random(1);
  std::vector<Scalar> elements(512);
  for (Scalar& element : elements) element = convert(palette.draw(input, random), input);
  std::vector<Scalar> tree = elements;
  for (std::size_t width = 2; width <= elements.size(); width *= 2) {
    for (std::size_t first = 0; first < elements.size(); first += width) {
      tree[first] = combiner.apply(tree[first], tree[first + width / 2]);
      Scalar serial = elements[first];
      for (std::size_t i = 1; i < width; ++i) serial = combiner.apply(serial, elements[first + i]);
      const auto total = serial.as<std::complex<double>>();
      const bool same =
          is_inexact(combiner.accumulator)
              ? total == tree[first].as<std::complex<double>>() && std::abs(total) < 0x1p20
              : serial.as<Index>() == tree[first].as<Index>();
      if (!same) return false;
    }
  }
  return true;
}

// An expression may be associative, or exact, only on some values. This is the richest such set.
std::optional<Palette> exact_palette(const Combiner& combiner, DType input) {
  if (combiner.combine.approximate()) return std::nullopt;
  const bool floating = is_inexact(combiner.accumulator);
  for (const Palette& palette : {kWide, kBalanced, kSigns, kNatural, kOnes}) {
    if (floating && (palette.high == kWide.high || (palette.low < 0 && !has_negatives(input)))) {
      continue;
    }
    if (groups_freely(combiner, palette, input)) return palette;
  }
  return std::nullopt;
}

Palette palette_for(const Combiner& combiner, DType input) {
  if (combiner.kind == Combine::expression)
    return exact_palette(combiner, input).value_or(kNatural);
  if (input == DType::boolean) return {0, 1};
  if (!is_inexact(combiner.accumulator)) {
    // Even factors would soon leave nothing but zeros.
    return combiner.kind == Combine::prod ? Palette{kWide.low + 1, kWide.high, 2} : kWide;
  }
  if (combiner.kind == Combine::sum) return has_negatives(input) ? kBalanced : kNatural;
  if (combiner.kind == Combine::prod) return has_negatives(input) ? kSigns : kOnes;
  return {-30'000, 30'000};
}

}  // namespace

std::string_view random_combine(DType accumulator, Random& random) {
  if (is_complex(accumulator)) return random.pick({"sum", "sum", "prod", "b != 0 ? b : a"});
  if (random.chance(0.6)) return random.pick({"sum", "sum", "sum", "prod", "min", "max"});
  if (is_floating(accumulator) || random.chance(0.3)) {
    return random.pick({"b != 0 ? b : a", "abs(a) < abs(b) ? b : a"});
  }
  // The second composes shifts and reflections of the integers: it neither commutes nor forgets.
  return random.pick({"a ^ b", "a & 1 ? a - b : a + b"});
}

void fill_for_combining(const Combiner& combiner, const Tensor& x, Index length, Random& random) {
  const Palette palette = palette_for(combiner, x.dtype());
  // Floating sums that only grow are thinned with zeros, to stay among the exact integers.
  const bool grows = is_inexact(combiner.accumulator) && palette.low == 0;
  const double density = grows ? 0x1p22 / double(length) : 1;
  // Stretches of zeros let an operator that skips them show that it carries across tiles.
  const bool has_gaps =
      combiner.kind == Combine::expression && palette.step == 1 && palette.low <= 0;
  Index gap = 0;
  generate(x, [&]() -> Scalar {
    if (has_gaps && gap == 0 && random.chance(0.002)) gap = random_size(length, random) / 4;
    if (gap == 0) return random.chance(density) ? palette.draw(x.dtype(), random) : 0;
    --gap;
    return 0;
  });
}

double combining_tolerance(const Combiner& combiner, DType input, DType output, Index length) {
  if (combiner.kind != Combine::expression || !is_inexact(combiner.accumulator) ||
      exact_palette(combiner, input)) {
    return 0;
  }
  if (!is_inexact(output)) return 1;
  const auto epsilon = [](DType dtype) {
    const DType part = part_type(dtype);
    return part == DType::f64 ? 0x1p-52 : part == DType::f32 ? 0x1p-23 : 0x1p-7;
  };
  return double(length + 16) * epsilon(combiner.accumulator) + epsilon(output);
}

}  // namespace accy
