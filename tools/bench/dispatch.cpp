// The cost of a warm call, seen on a product of one element.
#include "tools/bench/products.hpp"

namespace accy::bench {
namespace {

// A braced list copies its tensors on each call.
enum class Call { run, plan, plan_on_array };

Contest dispatch_contest(const Setting& setting, Call call) {
  constexpr int kCalls = 256;
  const auto repeated = [](const auto& once) -> std::function<void()> {
    return [once] {
      for (int i = 0; i < kCalls; ++i) once();
    };
  };
  const Array<float> x(1, [] { return 3.0F; });
  const Array<float> y(1, [] { return 5.0F; });
  const Array<float> mine(1);
  const Array<float> theirs(1);
  const Tensor a = x.shaped({1, 1});
  const Tensor b = y.shaped({1, 1});
  const Tensor c = mine.shaped({1, 1});
  const Plan plan = setting.runtime.prepare(Matmul{}, {a, b, c});
  const std::array kept{a, b, c};

  Contest contest{.accy = {"accy", {}}, .calls = kCalls};
  switch (call) {
    case Call::run:
      contest.accy.run =
          repeated([&setting, a, b, c] { setting.runtime.run(Matmul{}, {a, b, c}); });
      contest.target = {.problems = "dispatch by run", .against = "OpenBLAS", .floor = 1 / 1.5};
      break;
    case Call::plan:
      contest.accy.run = repeated([plan, a, b, c] { plan.run({a, b, c}); });
      contest.target = {.problems = "dispatch by Plan::run", .against = "OpenBLAS", .floor = 1};
      break;
    case Call::plan_on_array: contest.accy.run = repeated([plan, kept] { plan.run(kept); }); break;
  }
  const Blas& blas = blas_libraries().front();
  Contender& peer = contest.peers.emplace_back(Contender{blas.name, {}});
  peer.agrees = [x, y, agree = sums_agree(mine, theirs, 1)] { return agree(); };
  if (blas.installed()) {
    blas.set_threads(setting.threads);
    peer.run = repeated([gemm = blas.f32.gemm, x = x.data(), y = y.data(), z = theirs.data()] {
      gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 1, x, 1, y, 1, 0, z, 1);
    });
  }
  return contest;
}

}  // namespace

void add_dispatch_problems(Problems& problems) {
  const auto add = [&](const char* name, Call call) {
    problems.push_back({"warm dispatch", name,
                        [=](const Setting& setting) { return dispatch_contest(setting, call); }});
  };
  add("1x1x1 by run", Call::run);
  add("1x1x1 by Plan::run", Call::plan);
  add("1x1x1 by Plan::run, on a kept array", Call::plan_on_array);
}

}  // namespace accy::bench
