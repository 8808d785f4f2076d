// Exact nearest-neighbour search: one op scores every point for every query, and keeps the best.
#include <accy/accy.hpp>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

namespace {

// Writes the rows of `points` that lie nearest to each row of `queries`, nearest first.
//
// |q - p|^2 is |q|^2 - 2 q.p + |p|^2, and the first term is the same for all of a query's points.
void find_nearest(const accy::Tensor& queries, const accy::Tensor& points,
                  const accy::Tensor& nearest) {
  const auto scratch = [&](const accy::Dims& shape) {
    return accy::empty(accy::DType::f32, shape, points.device());
  };
  const accy::Buffer norms = scratch({points.shape()[0]});
  const accy::Buffer best_scores = scratch(nearest.shape());

  accy::run(accy::Einsum{"pd,pd->p"}, {points, points, norms});
  // The transpose is only a view, and no table of all the scores is stored.
  accy::run(accy::MatmulTopK{.k = nearest.shape()[1], .smallest = true, .epilogue = "e0 - 2 * x"},
            {queries, points.transpose(), norms, best_scores, nearest});
}

constexpr int kPoints = 5000;
constexpr int kQueries = 16;
constexpr int kDimensions = 64;
constexpr int kNeighbours = 5;

std::vector<float> random_rows(int rows, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(rows * kDimensions);
  for (float& value : values) value = normal(generator);
  return values;
}

// Distances are compared, since rounding may swap two points that are equally near.
bool agrees_with_a_plain_loop(const float* query, const std::vector<float>& points,
                              const std::int32_t* nearest) {
  std::vector<double> distances(kPoints);
  for (int p = 0; p < kPoints; ++p) {
    for (int d = 0; d < kDimensions; ++d) {
      distances[p] += std::pow(query[d] - points[p * kDimensions + d], 2);
    }
  }
  std::vector<double> least(kNeighbours);
  std::ranges::partial_sort_copy(distances, least);
  for (int i = 0; i < kNeighbours; ++i) {
    if (std::abs(distances.at(nearest[i]) - least[i]) > 1e-3) return false;
  }
  return true;
}

}  // namespace

int main() {
  const std::vector<float> points = random_rows(kPoints, 1);
  const std::vector<float> queries = random_rows(kQueries, 2);
  std::vector<std::int32_t> nearest(kQueries * kNeighbours);
  find_nearest(accy::view(queries.data(), {kQueries, kDimensions}),
               accy::view(points.data(), {kPoints, kDimensions}),
               accy::view(nearest.data(), {kQueries, kNeighbours}));

  for (int q = 0; q < kQueries; ++q) {
    std::printf("query %2d:", q);
    for (int i = 0; i < kNeighbours; ++i) std::printf(" %4d", nearest[q * kNeighbours + i]);
    std::puts("");
    if (!agrees_with_a_plain_loop(&queries[q * kDimensions], points, &nearest[q * kNeighbours])) {
      std::puts("WRONG: a plain loop finds nearer points");
      return 1;
    }
  }
  std::puts("A plain loop agrees.");
}
