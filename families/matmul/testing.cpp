// What selftest and the tuner use of Matmul, Syrk and Herk: seeded data, and references.
#include <array>
#include <complex>
#include <cstring>

#include "families/common/fold.hpp"
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/matmul/problem.hpp"
#include "families/matmul/rules.hpp"

namespace accy::matmul {
namespace {

// Products whose sizes total no more add up exactly in f32, in any order, with room to spare.
constexpr Index kMostExactTotal = Index{9} << 20;
// A block of these and zeros is its own rounding to 8 bits.
constexpr int kLargestI8 = 127;

// Sets each element, or each part of a complex one, to one of 256 values of next(), or with chance
// 1 - density to zero.
template <class Next>
void fill_from(const Tensor& tensor, double density, Random& random, Next next) {
  if (tensor.size() == 0) return;
  std::array<std::uint64_t, 256> palette{};
  for (std::uint64_t& element : palette) store(&element, part_type(tensor.dtype()), next());

  Dims shape = tensor.shape();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] == 0) shape[axis] = 1;
  }
  const Walk walk = fold(shape, std::span(&tensor.strides(), 1));
  const int inner = walk.rank() - 1;
  const Tensor lines = view(tensor.data(), tensor.dtype(), without_axis(walk.sizes, inner),
                            without_axis(walk.strides[0], inner));
  const Index bytes = bytes_of(tensor.dtype());
  const Index part_bytes = bytes_of(part_type(tensor.dtype()));
  for_each_index(lines.shape(), [&](const Dims& index) {
    std::byte* line = element_at(lines, index);
    for (Index i = 0; i < walk.sizes[inner]; ++i) {
      const bool zero = density < 1 && !random.chance(density);
      for (Index part = 0; part < bytes; part += part_bytes) {
        const std::uint64_t element = zero ? 0 : palette[random.bits() % palette.size()];
        std::memcpy(line + i * walk.strides[0][inner] * bytes + part, &element, part_bytes);
      }
    }
  });
}

void fill(const Matmul& op, std::span<const Tensor> tensors, Random& random) {
  const Tensor& c = tensors.back();
  const bool floating = is_inexact(
      accumulator_type(factor_type(tensors[0].dtype(), tensors[1].dtype(), c.dtype()), c.dtype()));
  const auto small = [&](DType dtype) { return random.between(has_negatives(dtype) ? -3 : 0, 3); };

  if (classify(op.alpha) != ScalarClass::zero) {
    const Index k = tensors[0].shape()[tensors[0].rank() - 1];
    const auto is_rounded = [&](int i) {
      return may_round(op, tensors[i].dtype(), tensors[1 - i].dtype());
    };
    const auto largest = [&](int i) -> Index {
      return is_quantized(tensors[i].dtype()) ? kLargestWholeWeight
             : is_rounded(i)                  ? kLargestI8
                                              : 3;
    };
    const Index most_terms = kMostExactTotal / (largest(0) * largest(1));
    const bool thinned = floating && k > most_terms;
    const auto repeats = [&](int i) {
      return tensors[i].strides()[std::max(tensors[i].rank() - 1 - i, 0)] == 0;
    };
    // Thinning one factor bounds the terms, unless it repeats one element all along k. It is
    // filled last, since syrk's two factors are the same memory.
    const int thin = repeats(0) ? 1 : 0;
    for (const int i : {1 - thin, thin}) {
      double density = 1;
      if (thinned && i == thin) density = repeats(i) ? 0 : double(most_terms) / double(k);
      if (is_quantized(tensors[i].dtype())) {
        fill_weights(tensors[i], random, Weights::whole, density);
        continue;
      }
      fill_from(tensors[i], density, random, [&]() -> Scalar {
        if (is_rounded(i)) return kLargestI8 * random.between(-1, 1);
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

double tolerance(const Matmul& op, std::span<const Layout> tensors) {
  const DType out = tensors.back().dtype;
  const DType accumulator =
      accumulator_type(factor_type(tensors[0].dtype, tensors[1].dtype, out), out);
  const auto epilogue = parse_epilogue(op, tensors);
  if (!is_inexact(accumulator)) return epilogue && epilogue->approximate() ? 1 : 0;
  // Scaling by 0.3 rounds, and a right kernel may fuse it with what follows, or scale partial sums.
  const auto rounds = [](Scalar scale) {
    return classify(scale.as<double>() * 16) == ScalarClass::fractional ||
           classify(scale.imag() * 16) == ScalarClass::fractional;
  };
  const auto fraction = [](Scalar scale) { return classify(scale) >= ScalarClass::fractional; };
  const bool inexact_epilogue =
      epilogue && (epilogue->approximate() || fraction(op.alpha) || fraction(op.beta));
  if (!rounds(op.alpha) && !rounds(op.beta) && !inexact_epilogue) return 0;
  // The last bits can tip the output's own rounding.
  switch (part_type(out)) {
    case DType::f64: return 0x1p-44;
    case DType::f32: return 0x1p-16;
    case DType::f16: return 0x1p-10;
    case DType::bf16: return 0x1p-7;
    default: return 1;
  }
}

Scalar conjugate(Scalar value) {
  return value.imag() == 0 ? value : Scalar::complex(value.as<double>(), -value.imag());
}

// The rows of a or the columns of b in one batch, one after another.
template <class Number>
std::vector<Number> lines_of(const Tensor& factor, bool columns, bool conjugated, const Dims& batch,
                             const Dims& position) {
  Tensor lines = factor.rank() == 1 ? factor.reshape({1, factor.shape()[0]}) : factor;
  if (columns && factor.rank() > 1) lines = lines.transpose(-1, -2);
  const Index count = lines.shape()[lines.rank() - 2];
  const Index k = lines.shape()[lines.rank() - 1];
  Dims shape = batch;
  Dims index = position;
  for (const Index size : {count, k}) {
    shape.push_back(size);
    index.push_back(0);
  }
  lines = broadcast_to(lines, shape);

  std::vector<Number> values;
  values.reserve(count * k);
  Index& line = index[batch.size()];
  Index& depth = index[batch.size() + 1];
  for (line = 0; line < count; ++line) {
    for (depth = 0; depth < k; ++depth) {
      const Scalar value = load_at(lines, index);
      values.push_back((conjugated ? conjugate(value) : value).as<Number>());
    }
  }
  return values;
}

// Number is double or its complex type, or for integers std::uint64_t, which wraps.
template <class Number>
void compute_in(const Matmul& op, std::span<const Tensor> tensors, DType accumulator,
                const std::optional<Expression>& epilogue) {
  const Tensor& a = tensors[0];
  const Tensor& b = tensors[1];
  const Tensor& c = tensors.back();
  const auto rounded = [&](Scalar value) {
    // An integer sum's alpha and beta are whole, and wrap even if they were given as floats.
    return convert(is_inexact(accumulator) ? value : value.as<Index>(), accumulator).as<Number>();
  };
  std::vector<Tensor> extras;
  for (const Tensor& extra : tensors.subspan(2, tensors.size() - kFixedTensors)) {
    extras.push_back(broadcast_to(extra, c.shape()));
  }
  std::vector<Scalar> variables(1 + extras.size());

  const Index k = classify(op.alpha) == ScalarClass::zero ? 0 : a.shape()[a.rank() - 1];
  const std::size_t batch_rank = std::max({a.rank(), b.rank(), 2}) - 2;
  const Dims batch = std::span(c.shape().data(), batch_rank);
  std::optional<Dims> loaded;
  std::vector<Number> rows;
  std::vector<Number> columns;
  for_each_index(c.shape(), [&](const Dims& index) {
    Number x = 0;
    if (k > 0) {
      if (const Dims position = std::span(index.data(), batch_rank); loaded != position) {
        rows = lines_of<Number>(a, false, op.conj_a, batch, position);
        columns = lines_of<Number>(b, true, op.conj_b, batch, position);
        loaded = position;
      }
      const Number* row = &rows[a.rank() == 1 ? 0 : index[batch_rank] * k];
      const Number* column = &columns[b.rank() == 1 ? 0 : index[index.size() - 1] * k];
      for (Index depth = 0; depth < k; ++depth) x += row[depth] * column[depth];
      x = rounded(rounded(op.alpha) * rounded(x));
    }
    if (classify(op.beta) != ScalarClass::zero) {
      const Number scaled =
          rounded(op.beta) * convert(load_at(c, index), accumulator).template as<Number>();
      x = k > 0 ? x + scaled : scaled;
    }

    variables[0] = convert(x, accumulator);
    for (std::size_t i = 0; i < extras.size(); ++i) variables[1 + i] = load_at(extras[i], index);
    store_at(c, index, epilogue ? epilogue->evaluate(variables, index) : variables[0]);
  });
}

// The op by its definition. Floating-point sums are taken in f64.
void reference(const Matmul& op, std::span<const Tensor> tensors) {
  const std::vector<Layout> layouts = layouts_of(tensors);
  const DType accumulator = accumulator_of(op, layouts);
  const std::optional<Expression> epilogue = parse_epilogue(op, layouts);
  if (is_complex(accumulator)) {
    return compute_in<std::complex<double>>(op, tensors, accumulator, epilogue);
  }
  if (is_floating(accumulator)) return compute_in<double>(op, tensors, accumulator, epilogue);
  compute_in<std::uint64_t>(op, tensors, accumulator, epilogue);
}

// The tensors of the matmul that computes all of a syrk's c.
std::array<Tensor, 3> as_product(const Syrk& op, const Tensor& a, const Tensor& c) {
  const Tensor left = op.trans ? a.transpose(-1, -2) : a;
  return {left, left.transpose(-1, -2), c};
}

void fill(const Syrk& op, std::span<const Tensor> tensors, Random& random) {
  fill(product_of(op), as_product(op, tensors[0], tensors[1]), random);
}

double tolerance(const Syrk& op, std::span<const Layout> tensors) {
  return tolerance(product_of(op), std::array{tensors[0], tensors[0], tensors[1]});
}

void part_reference(const Syrk& op, std::span<const Tensor> tensors, bool hermitian) {
  const Tensor& c = tensors[1];
  const std::size_t element = size_of(c.dtype());
  std::vector<std::byte> memory(c.size() * element);
  const Tensor whole = Layout::row_major(c.dtype(), c.shape()).at(memory.data());
  const auto copy_part = [&](const Tensor& from, const Tensor& to) {
    for_each_index(c.shape(), [&](const Dims& index) {
      const Index below = index[c.rank() - 2] - index[c.rank() - 1];
      if ((op.uplo == Uplo::lower && below < 0) || (op.uplo == Uplo::upper && below > 0)) return;
      std::memcpy(element_at(to, index), element_at(from, index), element);
      if (hermitian && below == 0) store_at(to, index, load_at(to, index).as<double>());
    });
  };
  copy_part(c, whole);
  reference(product_of(op, hermitian), as_product(op, tensors[0], whole));
  copy_part(whole, c);
}

void reference(const Syrk& op, std::span<const Tensor> tensors) {
  part_reference(op, tensors, /*hermitian=*/false);
}

void fill(const Herk& op, std::span<const Tensor> tensors, Random& random) {
  fill(as_syrk(op), tensors, random);
}

double tolerance(const Herk& op, std::span<const Layout> tensors) {
  return tolerance(as_syrk(op), tensors);
}

void reference(const Herk& op, std::span<const Tensor> tensors) {
  part_reference(as_syrk(op), tensors, is_complex(tensors[1].dtype()));
}

}  // namespace

Testing<Matmul> matmul_testing() { return {sample_matmul, fill, reference, tolerance}; }
Testing<Syrk> syrk_testing() { return {sample_syrk, fill, reference, tolerance}; }
Testing<Herk> herk_testing() { return {sample_herk, fill, reference, tolerance}; }

}  // namespace accy::matmul
