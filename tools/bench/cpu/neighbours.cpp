// Exact nearest neighbours by squared distance, beside faiss's knn. Both start from the vectors
// alone, and end with distances and indices.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

// By default faiss uses its BLAS only for many queries, but it is the faster way from a few up.
constexpr const char* kFaissSetUp = R"(
faiss.omp_set_num_threads(threads)
faiss.cvar.distance_compute_blas_threshold = 1 if len(queries) >= 20 else 1 << 30
found = {}
)";

void neighbours_contest(CpuContest& c, Index count, Index features, Index query_count, Index k) {
  const auto points = c.uniform<float>({count, features});
  const auto queries = c.uniform<float>({query_count, features});
  const auto norms = c.zeros<float>({count});
  const auto query_norms = c.zeros<float>({query_count, 1});
  const auto distances = c.zeros<float>({query_count, k});
  const auto nearest = c.zeros<Index>({query_count, k});
  c.accy.time = timed([=, &runtime = c.runtime] {
    runtime.run(Map{"sum(e0 * e0)"}, {points, norms.tensor.reshape({count, 1})});
    runtime.run(MatmulTopK{.k = k, .smallest = true, .epilogue = "e0 - 2 * x"},
                {queries, points.tensor.transpose(), norms, distances, nearest});
    runtime.run(Map{"sum(e0 * e0)"}, {queries, query_norms});
    runtime.run(Map{"e0 + e1"}, {distances, query_norms, distances});
  });
  c.work = 2 * double(count) * double(features) * double(query_count);
  c.rate = "GFLOP/s";
  // Rounding may swap two points that are equally near, so only distances must agree with faiss.
  c.peers.push_back(in_python({.name = "faiss",
                               .modules = "faiss",
                               .arrays = {{"points", points}, {"queries", queries}},
                               .set_up = fmt::format("{}k = {}", kFaissSetUp, k),
                               .run = "found.update(distances=faiss.knn(queries, points, k)[0])",
                               .ours = distances,
                               .result = "found['distances']",
                               .tolerance = 1e-4},
                              c.threads));
  c.is_right = [=] {
    for (Index i = 0; i < query_count * k; ++i) {
      double distance = 0;
      for (Index f = 0; f < features; ++f) {
        distance += std::pow(queries[i / k * features + f] - points[nearest[i] * features + f], 2);
      }
      if (std::abs(distance - distances[i]) > 1e-5 * double(features)) return false;
    }
    return true;
  };
}

Problem neighbours_problem(Index count, Index features, Index queries, Index k) {
  return cpu_problem("uniform vectors",
                     fmt::format("f32 {} nearest of {}x{} to {}", k, count, features, queries),
                     neighbours_contest, count, features, queries, k);
}

void list_neighbours(Problems& problems) {
  problems.push_back(neighbours_problem(100'000, 384, 1000, 10));
  problems.push_back(neighbours_problem(1'000'000, 32, 256, 10));
  problems.push_back(neighbours_problem(256, 64, 100'000, 1));
}

Problem draw_neighbours(Generator& random, int /*number*/) {
  const Index features = log_uniform(random, 3, 1536);
  const Index count = log_uniform(random, 64, (1 << 23) / (features + 16));
  const Index queries = log_uniform(random, 1, (1 << 29) / (count * (features + 16)));
  return neighbours_problem(count, features, queries,
                            log_uniform(random, 1, std::min<Index>(count / 4, 256)));
}

const Registration kNeighbours({"neighbours", "MatmulTopK, beside faiss's knn", list_neighbours,
                                draw_neighbours});

}  // namespace
}  // namespace accy::bench
