#include "families/matmul/reference.hpp"

#include <vector>

#include "families/common/fold.hpp"
#include "families/common/types.hpp"
#include "families/matmul/signature.hpp"

namespace accy::matmul {
namespace {

// The rows of a or the columns of b in one batch, one after another.
template <class Number>
std::vector<Number> lines_of(const Tensor& factor, bool columns, const Dims& batch,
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
      const Scalar value = load(element_at(lines, index), lines.dtype());
      values.push_back(value.as<Number>());
    }
  }
  return values;
}

// Number is double, or for integers std::uint64_t, which wraps.
template <class Number>
void compute_in(const Matmul& op, std::span<const Tensor> tensors, DType accumulator,
                const std::optional<Expression>& epilogue) {
  const Tensor& a = tensors[0];
  const Tensor& b = tensors[1];
  const Tensor& c = tensors.back();
  const auto rounded = [&](Scalar value) {
    // An integer sum's alpha and beta are whole, and wrap even if they were given as floats.
    return convert(is_floating(accumulator) ? value : value.as<Index>(), accumulator).as<Number>();
  };
  const auto read = [&](const Tensor& tensor, const Dims& index) {
    return load(element_at(tensor, index), tensor.dtype());
  };
  std::vector<Tensor> extras;
  for (const Tensor& extra : tensors.subspan(2, tensors.size() - kFixedTensors)) {
    extras.push_back(broadcast_to(extra, c.shape()));
  }
  std::vector<Scalar> variables(1 + extras.size());

  const Index k = op.alpha.as<double>() == 0 ? 0 : a.shape()[a.rank() - 1];
  const std::size_t batch_rank = std::max({a.rank(), b.rank(), 2}) - 2;
  const Dims batch = std::span(c.shape().data(), batch_rank);
  std::optional<Dims> loaded;
  std::vector<Number> rows;
  std::vector<Number> columns;
  for_each_index(c.shape(), [&](const Dims& index) {
    Number x = 0;
    if (k > 0) {
      if (const Dims position = std::span(index.data(), batch_rank); loaded != position) {
        rows = lines_of<Number>(a, false, batch, position);
        columns = lines_of<Number>(b, true, batch, position);
        loaded = position;
      }
      const Number* row = &rows[a.rank() == 1 ? 0 : index[batch_rank] * k];
      const Number* column = &columns[b.rank() == 1 ? 0 : index[index.size() - 1] * k];
      for (Index depth = 0; depth < k; ++depth) x += row[depth] * column[depth];
      x = rounded(rounded(op.alpha) * rounded(x));
    }
    if (op.beta.as<double>() != 0) {
      const Number scaled =
          rounded(op.beta) * convert(read(c, index), accumulator).template as<Number>();
      x = k > 0 ? x + scaled : scaled;
    }

    variables[0] = convert(x, accumulator);
    for (std::size_t i = 0; i < extras.size(); ++i) variables[1 + i] = read(extras[i], index);
    store(element_at(c, index), c.dtype(),
          epilogue ? epilogue->evaluate(variables, index) : variables[0]);
  });
}

}  // namespace

void compute_reference(const Matmul& op, std::span<const Tensor> tensors) {
  std::vector<Layout> layouts;
  for (const Tensor& tensor : tensors) layouts.push_back(Layout::of(tensor));
  const DType accumulator = accumulator_of(op, layouts);
  const std::optional<Expression> epilogue = parse_epilogue(op, layouts);
  if (is_floating(accumulator)) return compute_in<double>(op, tensors, accumulator, epilogue);
  compute_in<std::uint64_t>(op, tensors, accumulator, epilogue);
}

}  // namespace accy::matmul
