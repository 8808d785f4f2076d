// What a call costs beyond its kernel: when it is warm, and when only its shape is new.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/blas.hpp"

namespace accy::bench {
namespace {

// A braced list copies its tensors on each call.
enum class Way { run, plan, plan_on_array };

// Seen on a product of one element.
void warm_contest(CpuContest& c, Way way) {
  const auto x = c.uniform<float>({1, 1});
  const auto y = c.uniform<float>({1, 1});
  const auto ours = c.zeros<float>({1, 1});
  const std::array t{x.tensor, y.tensor, ours.tensor};
  const Plan plan = c.runtime.prepare(Matmul{}, t);
  if (way == Way::run)
    c.accy.time = timed([&c, t] { c.runtime.run(Matmul{}, {t[0], t[1], t[2]}); });
  if (way == Way::plan) c.accy.time = timed([plan, t] { plan.run({t[0], t[1], t[2]}); });
  if (way == Way::plan_on_array) c.accy.time = timed([plan, t] { plan.run(t); });

  const Blas& blas = blas_libraries().front();
  const auto theirs = c.zeros<float>({1, 1});
  const auto multiply = [=, gemm = ACCY_PEER_FUNCTION(blas, cblas_sgemm)] {
    gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 1, x.data(), 1, y.data(), 1, 0,
         theirs.data(), 1);
  };
  c.peers.push_back(blas.with_threads(c.threads, multiply, same(ours, theirs)));
}

// A fresh runtime meets rows of growing length, as a language model's does. A shape's cost is its
// first call less its second, and a sample is the median of those that loaded no kernel.
template <class Op>
void new_shape_contest(CpuContest& c, const Op& op) {
  constexpr Index kShortest = 200;
  constexpr Index kLongest = 300;
  float* a = c.uniform<float>({64, kLongest}).data();
  float* out = c.zeros<float>({4, kLongest}).data();
  c.effort.sample_ns = 0;
  c.accy.time = [=, threads = c.threads](int /*runs*/) {
    const Runtime runtime(untuned(threads));
    const auto loaded = [&] { return runtime.stats().compiled + runtime.stats().cache_hits; };
    std::vector<double> costs;
    for (Index n = kShortest; n < kLongest; ++n) {
      std::vector tensors{view(a, {4, n}), view(out, {4, n})};
      if (std::is_same_v<Op, Matmul>) tensors = {view(a, {4, 64}), view(a, {64, n}), tensors[1]};
      const Timer call = timed([&] { runtime.run(op, tensors); });
      const auto before = loaded();
      const double first = call(1);
      if (loaded() == before) costs.push_back(first - call(1));
    }
    std::ranges::sort(costs);
    return costs.at(costs.size() / 2);
  };
}

void list_calls(Problems& problems) {
  const auto warm = [&](const char* kind, const std::string& name, Way way) {
    problems.push_back(cpu_problem(kind, "1x1x1 by " + name, warm_contest, way));
  };
  warm("warm, by run", "run", Way::run);
  warm("warm, by a Plan", "Plan::run", Way::plan);
  warm("warm, by a Plan", "Plan::run, on a kept array", Way::plan_on_array);

  const auto new_shape = [&]<class Op>(const char* name, const Op& op) {
    problems.push_back(cpu_problem("a new shape on a loaded kernel",
                                   fmt::format("{}, new shape", name), new_shape_contest<Op>, op));
  };
  new_shape("matmul", Matmul{});
  new_shape("sort", Sort{});
  new_shape("scan", Scan{});
  new_shape("map", Map{"exp(e0)"});
}

const Registration kCalls({.name = "calls",
                           .about = "a warm call beside OpenBLAS's, and a new shape",
                           .list = list_calls,
                           .threaded = false});

}  // namespace
}  // namespace accy::bench
