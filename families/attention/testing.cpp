// What selftest and the tuner use of Attention: seeded calls and data, and the reference.
#include <cmath>
#include <numeric>

#include "families/attention/problem.hpp"
#include "families/common/sampling.hpp"

namespace accy::attention {
namespace {

// Adds a mask, a bias, a cap or a window.
void sample_score(const Dims& scores, Random& random, Attention& op, std::vector<Layout>& layouts) {
  const auto add_extra = [&](DType dtype) {
    Dims shape = scores;
    for (Index& size : shape) size = random.chance(0.3) ? 1 : size;
    layouts.push_back(random_layout(dtype, shape, Role::Access::read, random));
  };
  switch (random.between(0, 3)) {
    case 0: op.score = "e0 ? x : -inf"; return add_extra(DType::boolean);
    case 1:
      op.score = "x + e0 - e1";
      add_extra(random.pick({DType::f16, DType::f32}));
      return add_extra(DType::i8);
    case 2: op.score = "4 * tanh(x / 4)"; return;
    default: op.score = "abs(index(-1) - index(-2)) < 9 ? x + (index(0) + index(-1)) % 3 : -inf";
  }
}

Sample sample_attention(const DeviceInfo& device, Random& random) {
  const auto any_float = [&] {
    return random.pick({DType::f16, DType::bf16, DType::f32, DType::f32, DType::f64});
  };
  const DType common = any_float();
  const auto type = [&] { return random.chance(0.8) ? common : any_float(); };
  const auto some_features = [&] {
    return random.chance(0.6) ? random.pick<Index>({16, 32, 64, 128}) : random_size(140, random);
  };
  const Index features = some_features();
  const Index value_features = random.chance(0.7) ? features : some_features();
  const Index batch = random.between(1, 2);
  const Index key_heads = random.between(1, 2);
  const Index heads = key_heads * random.pick<Index>({1, 1, 2, 3, 4});
  const Index pairs = (device.is_cuda() ? 12'000 : 60'000) / (batch * heads);
  const Index queries = random_size(200, random);
  const Index keys = random.between(1, std::min<Index>(pairs / queries + 1, 1200));

  Attention op{.causal = random.chance(0.5), .lengths = random.chance(0.5)};
  if (random.chance(0.3)) op.scale = random.pick({0.25, -0.1, 1.0});
  const auto input = [&](DType dtype, const Dims& shape) {
    return random_layout(dtype, shape, Role::Access::read, random);
  };
  const Index key_batch = random.chance(0.2) ? 1 : batch;
  std::vector<Layout> layouts{input(type(), {batch, heads, queries, features}),
                              input(type(), {key_batch, key_heads, keys, features}),
                              input(type(), {key_batch, key_heads, keys, value_features})};
  if (op.lengths) layouts.push_back(input(random.pick({DType::i32, DType::i64}), {batch}));
  if (random.chance(0.3)) sample_score({batch, heads, queries, keys}, random, op, layouts);
  layouts.push_back(
      random_layout(type(), {batch, heads, queries, value_features}, Role::Access::write, random));
  return {op, layouts};
}

// Dot products are exact, so a score that compares x sees the same in every kernel. Values are
// positive, so no result is small beside its terms.
void fill(const Attention& op, std::span<const Tensor> tensors, Random& random) {
  for (const Tensor& factor : tensors.first(2)) {
    generate(factor, [&] { return double(random.between(-8, 8)) / 4; });
  }
  generate(tensors[kV], [&] { return double(random.between(1, 32)) / 8; });
  if (op.lengths) {
    // The first is long, as a timing needs.
    const Index keys = tensors[kK].shape()[tensors[kK].rank() - 2];
    Index least = keys - keys / 8;
    generate(tensors[kLengthsOperand],
             [&] { return random.between(std::exchange(least, 0), keys); });
  }
  for (std::size_t i = first_extra(op); i + 1 < tensors.size(); ++i) {
    generate(tensors[i], [&] { return random.between(0, 3); });
  }
}

// The first `count` rows of the matrix that is a tensor's last two axes at that index of the
// others.
std::vector<double> matrix_at(const Tensor& tensor, Dims index, Index count) {
  const std::size_t rows = index.size() - 2;
  std::vector<double> elements;
  for_each_index({count, tensor.shape()[rows + 1]}, [&](const Dims& place) {
    index[rows] = place[0];
    index[rows + 1] = place[1];
    elements.push_back(load_at(tensor, index).as<double>());
  });
  return elements;
}

// softmax(scores) @ v, without the keys that are hidden.
std::vector<double> mix_values(const std::vector<double>& scores, const std::vector<double>& v,
                               Index features) {
  double peak = -INFINITY;
  for (const double score : scores) peak = std::max(peak, score);
  std::vector<double> mixed(features);
  double total = 0;
  for (std::size_t key = 0; key < scores.size(); ++key) {
    if (scores[key] == -INFINITY) continue;
    const double weight = std::exp(scores[key] - peak);
    total += weight;
    for (Index f = 0; f < features; ++f) mixed[f] += weight * v[key * features + f];
  }
  for (double& sum : mixed) sum = total == 0 ? 0 : sum / total;
  return mixed;
}

// In f64, from scores that are rounded as the op says.
void reference(const Attention& op, std::span<const Tensor> tensors) {
  const std::vector<Layout> layouts = layouts_of(tensors);
  const Sizes sizes(layouts[kQ], layouts[kK], layouts[kV]);
  const DType accumulator = accumulator_of(layouts);
  const std::optional<Expression> score = score_of(op, layouts);
  const auto scale = convert(op.scale.value_or(sizes.default_scale()), accumulator).as<double>();
  const Index depth = sizes.features;
  const Tensor q = broadcast_to(tensors[kQ], sizes.shape(sizes.heads, sizes.queries, depth));
  const Tensor k = broadcast_to(tensors[kK], sizes.shape(sizes.key_heads, sizes.keys, depth));
  const Tensor v =
      broadcast_to(tensors[kV], sizes.shape(sizes.key_heads, sizes.keys, sizes.value_features));
  std::vector<Tensor> extras;
  for (std::size_t i = first_extra(op); i + 1 < tensors.size(); ++i) {
    extras.push_back(broadcast_to(tensors[i], sizes.scores()));
  }

  const auto length_at = [&](const Dims& index) {
    if (!op.lengths) return sizes.keys;
    const Tensor& lengths = tensors[kLengthsOperand];
    const Layout each{lengths.dtype(), sizes.batch, *sizes.strides_of_lengths(Layout::of(lengths))};
    return load_at(each.at(lengths.data()), {index.data(), sizes.batch.size()}).as<Index>();
  };
  const auto score_at = [&](const Dims& index, double dot) {
    const Scalar x = convert(dot * scale, accumulator);
    if (!score) return x.as<double>();
    std::vector<Scalar> variables{x};
    for (const Tensor& extra : extras) variables.push_back(load_at(extra, index));
    return score->evaluate(variables, index).as<double>();
  };

  for_each_index(sizes.shape(sizes.heads, 1, 1), [&](const Dims& head) {
    Dims index = head;
    if (sizes.has_heads) index[sizes.batch.size()] /= sizes.members();
    const Index length = length_at(head);
    const std::vector<double> keys = matrix_at(k, index, length);
    const std::vector<double> values = matrix_at(v, index, length);
    const std::vector<double> queries = matrix_at(q, head, sizes.queries);
    index = head;
    Index& query = index[index.size() - 2];
    Index& column = index[index.size() - 1];
    for (query = 0; query < sizes.queries; ++query) {
      const Index visible = op.causal ? length - (sizes.queries - 1 - query) : length;
      const double* const row = queries.data() + query * depth;
      std::vector<double> scores;
      for (column = 0; column < visible; ++column) {
        scores.push_back(score_at(
            index, std::inner_product(row, row + depth, keys.data() + column * depth, 0.0)));
      }
      const std::vector<double> mixed = mix_values(scores, values, sizes.value_features);
      for (column = 0; column < sizes.value_features; ++column) {
        store_at(tensors.back(), index, mixed[column]);
      }
    }
  });
}

double tolerance(const Attention& op, std::span<const Layout> tensors) {
  const auto rounding_of = [](DType dtype) {
    return dtype == DType::bf16  ? 0x1p-7
           : dtype == DType::f16 ? 0x1p-10
           : dtype == DType::f32 ? 0x1p-23
                                 : 0;
  };
  const std::optional<Expression> score = score_of(op, tensors);
  const double summing = accumulator_of(tensors) == DType::f64 ? 1e-12 : 1e-5;
  // Tensor cores take the weights in the type that q, k and v share.
  const DType q = tensors[kQ].dtype;
  const bool narrows = bytes_of(q) == 2 && tensors[kK].dtype == q && tensors[kV].dtype == q;
  return summing * (score && score->approximate() ? 10 : 1) + (narrows ? rounding_of(q) : 0) +
         rounding_of(tensors.back().dtype);
}

}  // namespace

Testing<Attention> attention_testing() { return {sample_attention, fill, reference, tolerance}; }

}  // namespace accy::attention
