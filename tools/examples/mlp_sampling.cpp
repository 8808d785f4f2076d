// The head of a language model: an MLP with its bias and GELU fused, softmax, and top-p sampling.
#include <accy/accy.hpp>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

namespace {

using accy::Map;
using accy::Reduce;
using accy::view;

constexpr int kBatch = 8;
constexpr int kWidth = 64;
constexpr int kHidden = 256;
constexpr int kVocabulary = 1000;
constexpr float kTemperature = 0.8F;
constexpr float kTopP = 0.9F;

template <class Distribution>
std::vector<float> draw(int count, Distribution distribution, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<float> values(count);
  for (float& value : values) value = distribution(generator);
  return values;
}

struct Model {
  using Normal = std::normal_distribution<float>;

  std::vector<float> w1 = draw(kWidth * kHidden, Normal(0, 0.2F), 1);
  std::vector<float> bias = draw(kHidden, Normal(0, 1), 2);
  std::vector<float> w2 = draw(kHidden * kVocabulary, Normal(0, 0.1F), 3);
};

accy::Buffer floats(const accy::Dims& shape) { return accy::empty(accy::DType::f32, shape); }

accy::Buffer probabilities_of(const Model& model, const accy::Tensor& x) {
  const accy::Buffer hidden = floats({kBatch, kHidden});
  accy::Buffer y = floats({kBatch, kVocabulary});
  accy::run(accy::Matmul{.epilogue = "gelu(x + e0)"}, {x, view(model.w1.data(), {kWidth, kHidden}),
                                                       view(model.bias.data(), {kHidden}), hidden});
  accy::run(accy::Matmul{.alpha = 1 / kTemperature},
            {hidden, view(model.w2.data(), {kHidden, kVocabulary}), y});

  // Softmax, in place.
  accy::run(Map{"p = exp(e0 - max(e0)); p / sum(p)"}, {y, y});
  return y;
}

// Draws a token for each row from its nucleus: the fewest tokens whose probabilities reach kTopP.
// `dice` is a column of numbers from 0 to 1.
std::vector<std::int32_t> sample(const accy::Tensor& probabilities, const accy::Tensor& dice) {
  const accy::Dims& shape = probabilities.shape();
  std::vector<std::int32_t> ids(kVocabulary);
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<std::int32_t> ranking(kBatch * kVocabulary);
  const accy::Buffer sorted = floats(shape);
  const accy::Buffer running = floats(shape);
  // With a stride of 0, one row of ids serves them all.
  accy::run(accy::Sort{.descending = true},
            {probabilities, view(ids.data(), shape, {0, 1}), sorted, view(ranking.data(), shape)});
  accy::run(accy::Scan{}, {sorted, running});

  // The nucleus ends at the first running total that reaches kTopP. As a scalar tensor, that may
  // change from call to call without a compile.
  const accy::Buffer terms = floats(shape);
  const accy::Buffer nucleus = floats({kBatch, 1});
  accy::run(Map{"e0 >= e1 ? e0 : 1"}, {running, view(&kTopP, {}), terms});
  accy::run(Reduce{.axes = {-1}, .combine = "min"}, {terms, nucleus});

  // The die lands after as many tokens as have totals below it.
  std::vector<std::int32_t> places(kBatch);
  accy::run(Map{"e0 < e1 * e2"}, {running, dice, nucleus, terms});
  accy::run(Reduce{.axes = {-1}}, {terms, view(places.data(), {kBatch})});

  std::vector<std::int32_t> tokens(kBatch);
  for (int row = 0; row < kBatch; ++row) tokens[row] = ranking[row * kVocabulary + places[row]];
  return tokens;
}

int token_by_plain_loops(const Model& model, const float* x, double die) {
  std::vector<double> weights(kVocabulary);
  for (int h = 0; h < kHidden; ++h) {
    double sum = model.bias[h];
    for (int i = 0; i < kWidth; ++i) sum += x[i] * model.w1[i * kHidden + h];
    const double gelu = sum / 2 * (1 + std::erf(sum / std::sqrt(2.0)));
    for (int t = 0; t < kVocabulary; ++t) weights[t] += gelu * model.w2[h * kVocabulary + t];
  }
  for (double& weight : weights) weight = std::exp(weight / kTemperature);
  std::vector<int> ranking(kVocabulary);
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::sort(ranking, [&](int a, int b) { return weights[a] > weights[b]; });

  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double nucleus = 0;
  for (int place = 0; nucleus < kTopP * total; ++place) nucleus += weights[ranking[place]];
  int place = 0;
  for (double left = die * nucleus; left > weights[ranking[place]]; ++place) {
    left -= weights[ranking[place]];
  }
  return ranking[place];
}

}  // namespace

int main() {
  const Model model;
  const std::vector<float> x = draw(kBatch * kWidth, std::normal_distribution<float>(), 4);
  const std::vector<float> dice = draw(kBatch, std::uniform_real_distribution<float>(), 5);

  const accy::Buffer probabilities = probabilities_of(model, view(x.data(), {kBatch, kWidth}));
  const std::vector<std::int32_t> tokens = sample(probabilities, view(dice.data(), {kBatch, 1}));

  for (int row = 0; row < kBatch; ++row) {
    std::printf("row %d: the die %.3f draws token %d\n", row, dice[row], tokens[row]);
    if (tokens[row] != token_by_plain_loops(model, &x[row * kWidth], dice[row])) {
      std::puts("WRONG: plain loops draw another");
      return 1;
    }
  }
  std::puts("Plain loops agree.");
}
