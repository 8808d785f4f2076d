// What selftest and the tuner use of Einsum: seeded calls and data, and reference.
#include <algorithm>
#include <cmath>
#include <complex>

#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/einsum/problem.hpp"

namespace accy::einsum {
namespace {

std::string shuffled(std::string labels, Random& random) {
  for (Index i = std::ssize(labels) - 1; i > 0; --i) {
    std::swap(labels[i], labels[random.between(0, i)]);
  }
  return labels;
}

// Its operands can be one tensor.
Sample random_square(Random& random) {
  const Dims shape{random.between(1, 2), random.between(16, 40), random.between(16, 40)};
  const Layout a = random_layout(DType::f32, shape, Role::Access::read, random);
  const bool by_rows = random.chance(0.5);
  const Index n = shape[by_rows ? 1 : 2];
  return {Einsum{by_rows ? "bik,bjk->bij" : "bki,bkj->bij"},
          {a, a, random_layout(DType::f32, {shape[0], n, n}, Role::Access::write, random)}};
}

Equation equation_of_call(const Einsum& op, std::span<const Tensor> tensors) {
  return {op.equation, layouts_of(tensors.first(tensors.size() - 1))};
}

// The labels that the output lacks have their sizes here, and the others 1.
Dims summed_space(const Equation& equation) {
  Dims space = equation.sizes;
  for (const Index label : equation.output) space[label] = 1;
  return space;
}

// Sums as real or complex doubles, or as 64-bit integers whose low bits are those of any narrower
// ones.
template <class Sum>
void sum_products(const Equation& equation, std::span<const Tensor> tensors, DType accumulator) {
  const Dims space = summed_space(equation);
  const Tensor& out = tensors.back();
  for_each_index(out.shape(), [&](const Dims& position) {
    Sum sum = 0;
    for_each_index(space, [&](Dims values) {
      for (std::size_t axis = 0; axis < position.size(); ++axis) {
        values[equation.output[axis]] = position[axis];
      }
      Sum product = 1;
      for (std::size_t i = 0; i < equation.inputs.size(); ++i) {
        Dims index;
        for (const Index label : equation.inputs[i]) {
          index.push_back(tensors[i].shape()[index.size()] == 1 ? 0 : values[label]);
        }
        product *= load_at(tensors[i], index).as<Sum>();
      }
      sum += product;
    });
    store_at(out, position, convert(sum, accumulator));
  });
}

Sample sample_einsum(const DeviceInfo& /*device*/, Random& random) {
  if (random.chance(0.2)) return random_square(random);
  const std::string labels = std::string("ijK7m").substr(0, random.between(1, 5));
  Dims sizes;
  while (sizes.size() < labels.size()) sizes.push_back(random_size(sizes.empty() ? 40 : 9, random));
  const auto layout_of = [&](DType dtype, const std::string& term, Role::Access access) {
    Dims shape;
    for (const char label : term) shape.push_back(sizes[labels.find(label)]);
    return random_layout(dtype, shape, access, random);
  };

  const DType dtype =
      random.pick({DType::f32, DType::f32, DType::f16, DType::f64, DType::i8, DType::c64});
  const bool is_mixed = random.chance(0.3);
  std::vector<std::string> terms;
  std::vector<Layout> layouts;
  for (Index operands = random.between(1, 4); operands > 0; --operands) {
    std::string term = shuffled(labels, random).substr(0, random.between(0, 3));
    if (!term.empty() && random.chance(0.1)) term += term[0];
    const bool differs = is_mixed && !terms.empty();
    layouts.push_back(layout_of(differs ? random_type(random) : dtype, term, Role::Access::read));
    terms.push_back(std::move(term));
  }
  std::string equation = joined(terms, ",");
  std::string output;
  for (const char label : shuffled(labels, random)) {
    if (equation.find(label) != std::string::npos && random.chance(0.5)) output += label;
  }
  const DType real = is_floating(dtype) ? DType::f32 : DType::i32;
  const DType wide = is_complex(dtype) ? DType::c128 : real;
  layouts.push_back(layout_of(random.pick({dtype, wide}), output, Role::Access::write));
  equation += "->" + output;
  const auto strategies = Index(std::size(detail::EnumTraits<Strategy>::names));
  return {Einsum{equation, Strategy(random.between(0, strategies - 1))}, std::move(layouts)};
}

// With -1, 0 and 1, so that every path gives the same sums.
void fill(const Einsum& op, std::span<const Tensor> tensors, Random& random) {
  const Equation equation = equation_of_call(op, tensors);
  // So few terms of a sum are not 0 that f32 holds every partial sum.
  constexpr double kMostTerms = 1 << 20;
  double terms = 1;
  for (const Index size : summed_space(equation)) terms *= double(std::max<Index>(size, 1));
  const auto operands = double(equation.inputs.size());
  const double density = std::pow(std::min(0.5, kMostTerms / terms), 1 / operands);
  for (const Tensor& tensor : tensors.first(equation.inputs.size())) {
    const bool has_sign = has_negatives(tensor.dtype());
    generate(tensor, [&]() -> Scalar {
      if (!random.chance(density)) return 0;
      const int unit = has_sign && random.chance(0.5) ? -1 : 1;
      return is_complex(tensor.dtype()) && random.chance(0.5) ? Scalar::complex(0, unit) : unit;
    });
  }
}

// The definition: a sum, over all values of the labels that the output lacks, of products.
void reference(const Einsum& op, std::span<const Tensor> tensors) {
  const Equation equation = equation_of_call(op, tensors);
  const DType out = tensors.back().dtype();
  const DType accumulator =
      accumulator_type(product_type(layouts_of(tensors.first(tensors.size() - 1)), out), out);
  if (is_complex(accumulator))
    return sum_products<std::complex<double>>(equation, tensors, accumulator);
  (is_floating(accumulator) ? sum_products<double> : sum_products<std::uint64_t>)(equation, tensors,
                                                                                  accumulator);
}

}  // namespace

Testing<Einsum> einsum_testing() { return {sample_einsum, fill, reference}; }

}  // namespace accy::einsum
