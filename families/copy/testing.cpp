// What selftest and the tuner use of Copy and Map: seeded calls and data, and references.
#include <complex>

#include "families/common/combiner.hpp"
#include "families/common/passes.hpp"
#include "families/common/sampling.hpp"
#include "families/copy/problem.hpp"

namespace accy::copying {
namespace {

// An input that broadcasts to `shape`.
Layout sample_input(DType dtype, const Dims& shape, Random& random) {
  Dims own;
  for (const Index size : shape) {
    const bool broadcast = random.chance(0.15);
    if (!broadcast || !own.empty()) own.push_back(broadcast ? 1 : size);
  }
  return random_layout(dtype, own, Role::Access::read, random);
}

// Matrices with one short axis, which in each tensor is contiguous or not, and may have gaps.
std::vector<Layout> sample_narrow(std::span<const DType> inputs, DType output, Random& random) {
  const Index rows = random.between(17, 300);
  const Index length = 1 + random_size(15, random);
  const Dims shape{random.between(1, 2), rows, length};
  const auto layout = [&](DType dtype, Index gap) -> Layout {
    if (random.chance(0.3)) return {dtype, shape, {(rows + gap) * length, 1, rows + gap}};
    return {dtype, shape, {rows * (length + gap), length + gap, 1}};
  };
  std::vector<Layout> layouts;
  for (const DType dtype : inputs) {
    layouts.push_back(random.chance(0.6) ? layout(dtype, random.pick({0, 0, 1, 3}))
                                         : sample_input(dtype, shape, random));
  }
  layouts.push_back(layout(output, 0));
  return layouts;
}

// For inputs of these types, and then for out. Often the first input is transposed.
std::vector<Layout> sample_layouts(std::span<const DType> inputs, DType output, Index most_elements,
                                   Random& random) {
  if (random.chance(0.15)) return sample_narrow(inputs, output, random);
  std::vector<Layout> layouts;
  if (!inputs.empty() && random.chance(0.3)) {
    const Index rows = 1 + random_size(150, random);
    const Index columns = 1 + random_size(std::min<Index>(300, most_elements / rows / 2), random);
    const Dims shape{random.between(1, 3), rows, columns};
    for (const DType dtype : inputs) {
      const bool transposed = layouts.empty() || random.chance(0.3);
      layouts.push_back(transposed ? Layout{dtype, shape, {rows * columns, 1, rows}}
                                   : sample_input(dtype, shape, random));
    }
    layouts.push_back(Layout::row_major(output, shape));
    return layouts;
  }
  const Dims shape = random_shape(4, most_elements, random);
  for (const DType dtype : inputs) layouts.push_back(sample_input(dtype, shape, random));
  layouts.push_back(random_layout(output, shape, Role::Access::write, random));
  return layouts;
}

Sample sample_decoding(Random& random) {
  const DType type = random_quantized_type(random);
  Dims shape = random_shape(2, 40, random);
  const auto axis = int(random.between(0, std::ssize(shape)));
  shape.push_back(random.between(1, 3) * type_info(type).block_elements);
  std::swap(shape[axis], shape[shape.size() - 1]);
  const DType output = random.chance(0.6) ? DType::f32 : random_type(random);
  return {Copy{},
          {random_quantized_layout(type, shape, axis, random),
           random_layout(output, shape, Role::Access::write, random)}};
}

Sample sample_copy(const DeviceInfo& device, Random& random) {
  if (random.chance(0.2)) return sample_decoding(random);
  const auto [in_type, out_type] = random_types(0.4, random);
  return {Copy{},
          sample_layouts({&in_type, 1}, out_type, device.is_cuda() ? 12'000 : 50'000, random)};
}

void fill(const Copy& /*op*/, std::span<const Tensor> tensors, Random& random) {
  fill_for_casting(tensors[0], random);
}

void reference(const Copy& /*op*/, std::span<const Tensor> tensors) {
  const Tensor& out = tensors[1];
  const Tensor x = broadcast_to(tensors[0], out.shape());
  for_each_index(out.shape(), [&](const Dims& index) { move_element(x, index, out, index); });
}

Sample sample_complex_map(const DeviceInfo& device, Random& random) {
  const DType inputs[] = {random_complex_type(random),
                          random.chance(0.6) ? random_complex_type(random) : random_type(random)};
  const bool real = random.chance(0.3);
  const std::string_view text = real
                                    ? random.pick({"abs(e0 - e1)", "e0 == e1 ? 1 : imag(e0)"})
                                    : random.pick({"e0 * conj(e1) + 1", "e1 / e0", "exp(e0) - e1"});
  return {Map{text}, sample_layouts(inputs, real ? part_type(inputs[0]) : inputs[0],
                                    device.is_cuda() ? 8'000 : 30'000, random)};
}

// A Map with reductions.
Sample sample_rows(const DeviceInfo& device, Random& random) {
  const bool complex = random.chance(0.1);
  const DType input = complex ? random_complex_type(random) : random_type(random);
  const DType output = complex || random.chance(0.6) ? input : random_type(random);
  const Index budget = device.is_cuda() ? 10'000 : 40'000;
  Dims shape = random_shape(3, budget, random);
  if (shape.empty() || random.chance(0.4)) {
    // Long rows, which are split.
    const Index few = random_size(40, random);
    shape = {few, random.between(budget / 2, budget) / few};
    if (random.chance(0.5)) std::swap(shape[0], shape[1]);
  }
  const Index axis = random.chance(0.6) ? std::ranges::max_element(shape) - shape.begin()
                                        : random.between(0, std::ssize(shape) - 1);
  const bool uniform = random.chance(0.3);
  const std::string_view text =
      complex   ? (uniform ? "sum(e0 * conj(e1))" : "(e0 - mean(e0)) / (1 + max(abs(e1)))")
      : uniform ? random.pick({"sum(e0 * e1) + max(e1)", "sum(e0 == min(e0))"})
      : is_floating(output) ? random.pick({"p = exp(e0 - max(e0)); p / sum(p) * e1",
                                           "d = e0 - mean(e0); d * rsqrt(mean(d * d) + 1) + e1"})
                            : random.pick({"max(e0) - e0 + e1", "e0 > mean(e0) ? e1 : index(0)"});
  std::vector<Layout> layouts{random_layout(input, shape, Role::Access::read, random),
                              sample_input(input, shape, random)};
  if (uniform) shape[axis] = 1;
  layouts.push_back(random_layout(output, shape, Role::Access::write, random));
  return {Map{text, axis}, std::move(layouts)};
}

Sample sample_map(const DeviceInfo& device, Random& random) {
  if (random.chance(0.4)) return sample_rows(device, random);
  if (random.chance(0.15)) return sample_complex_map(device, random);
  const DType output = random_type(random);
  std::vector<DType> inputs(random.pick({0, 1, 1, 1, 2, 2, 2, 3, 3}), output);
  for (DType& input : inputs) input = random.chance(0.6) ? output : random_type(random);
  const bool floating = is_floating(output);
  const std::string_view by_inputs[] = {
      "1", floating ? random.pick({"gelu(e0)", "exp(-abs(e0))", "e0 * e0"}) : "e0 > 1 ? e0 : -e0",
      floating ? random.pick({"e0 - e1", "e0 / sqrt(1 + abs(e1))"}) : "max(e0, e1) - e1 * e0",
      random.pick({"e0 * e1 + e2", "e0 > 0 ? e1 : e2"})};
  std::vector<Layout> layouts =
      sample_layouts(inputs, output, device.is_cuda() ? 8'000 : 30'000, random);
  std::string text(by_inputs[inputs.size()]);
  if (layouts.back().rank() > 0 && random.chance(0.2)) {
    text = formatted("y = {}; index({}) % 3 == 0 ? y : -y", text,
                     random.between(0, layouts.back().rank() - 1));
  }
  return {Map{text}, std::move(layouts)};
}

// Small values, at which the functions neither overflow nor magnify rounding. For reductions they
// are eighths, whose sums are exact in any order.
void fill(const Map& op, std::span<const Tensor> tensors, Random& random) {
  const bool reduces = expression::reductions_in(op.expression).any;
  for (const Tensor& input : tensors.first(tensors.size() - 1)) {
    generate(input, [&]() -> Scalar {
      if (input.dtype() == DType::boolean) return random.chance(0.5);
      const auto real = [&] {
        return reduces ? double(random.between(-32, 32)) / 8 : 8 * random.unit() - 4;
      };
      if (is_complex(input.dtype())) return std::complex{real(), real()};
      if (is_floating(input.dtype())) return real();
      return random.between(is_signed_integer(input.dtype()) ? -9 : 0, 9);
    });
  }
}

double tolerance(const Map& op, std::span<const Layout> tensors) {
  if (!parse_formula(op, tensors).approximate()) return 0;
  const DType output = part_type(tensors.back().dtype);
  if (!is_floating(output)) return 1;
  return size_of(output) == 2 ? 0x1p-7 : output == DType::f64 ? 1e-11 : 1e-4;
}

// One reduction of a row's terms, which have that type.
Scalar reduce_terms(Reduction how, const std::vector<Scalar>& terms, DType dtype) {
  constexpr std::string_view kNames[] = {"sum", "sum", "min", "max"};
  const bool rounds = is_floating(dtype) && how <= Reduction::mean;
  const Combiner combiner(kNames[int(how)], "", dtype, rounds ? DType::f64 : dtype);
  Scalar total = terms.empty() ? combiner.identity.evaluate({}) : terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) total = combiner.apply(total, terms[i]);
  total = convert(total, dtype);
  return how == Reduction::mean ? total.as<double>() / double(terms.size()) : total;
}

void reference_rows(const Expression& whole, const expression::Scope& scope,
                    std::span<const Tensor> tensors) {
  const int axis = *scope.axis;
  const int count = int(tensors.size()) - 1;
  std::vector<Tensor> inputs;
  for (const Tensor& input : tensors.first(count))
    inputs.push_back(broadcast_to(input, *scope.shape));
  const std::vector<Passes::Input> costs(count + whole.positions().size());
  const std::shared_ptr<const Passes> passes = Passes::of(whole, costs, false);

  std::vector<Scalar> totals;
  std::vector<Scalar> values;
  const auto along_row = [&](const Passes::Formula& formula, Dims index, Index length) {
    std::vector<Scalar> results;
    for (index[axis] = 0; index[axis] < length; ++index[axis]) {
      values.clear();
      for (const auto [kind, number] : formula.variables) {
        values.push_back(kind == Passes::Variable::Kind::total ? totals[number]
                         : number < count                      ? load_at(inputs[number], index)
                                          : index[whole.positions()[number - count].axis]);
      }
      results.push_back(formula.expression.evaluate(values));
    }
    return results;
  };
  const Tensor& out = tensors.back();
  Dims corners = out.shape();
  corners[axis] = 1;
  for_each_index(corners, [&](Dims index) {
    totals.clear();
    for (const auto& [how, term] : passes->totals) {
      totals.push_back(reduce_terms(how, along_row(term, index, (*scope.shape)[axis]),
                                    term.expression.result_type()));
    }
    for (const Scalar result : along_row(passes->result, index, out.shape()[axis])) {
      store_at(out, index, result);
      ++index[axis];
    }
  });
}

void reference(const Map& op, std::span<const Tensor> tensors) {
  const expression::Scope scope = scope_of(op, layouts_of(tensors));
  const Expression formula("expression", op.expression, scope);
  if (scope.axis) return reference_rows(formula, scope, tensors);
  const Tensor& out = tensors.back();
  std::vector<Tensor> inputs;
  for (const Tensor& tensor : tensors) inputs.push_back(broadcast_to(tensor, out.shape()));
  std::vector<Scalar> values(tensors.size() - 1);
  for_each_index(out.shape(), [&](const Dims& index) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = load_at(inputs[i], index);
    store_at(out, index, formula.evaluate(values, index));
  });
}

}  // namespace

Testing<Copy> copy_testing() { return {sample_copy, fill, reference}; }
Testing<Map> map_testing() { return {sample_map, fill, reference, tolerance}; }

}  // namespace accy::copying
