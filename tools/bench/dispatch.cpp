// The cost of a warm call, seen on a product of one element. Each call lists its tensors afresh.
#include "tools/bench/products.hpp"

namespace accy::bench {
namespace {

Contest dispatch_contest(const Setting& setting, bool prepared) {
  constexpr int kCalls = 256;
  const auto repeated = [](auto call) -> std::function<void()> {
    return [call] {
      for (int i = 0; i < kCalls; ++i) call();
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

  Contest contest{.accy = {"accy", prepared ? repeated([plan, a, b, c] { plan.run({a, b, c}); })
                                            : repeated([&setting, a, b, c] {
                                                setting.runtime.run(Matmul{}, {a, b, c});
                                              })},
                  .calls = kCalls,
                  .target = {.problems = prepared ? "dispatch by Plan::run" : "dispatch by run",
                             .against = "OpenBLAS",
                             .floor = prepared ? 1 : 1 / 1.5}};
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
  for (const bool prepared : {false, true}) {
    problems.push_back(
        {"warm dispatch", prepared ? "1x1x1 by Plan::run" : "1x1x1 by run",
         [=](const Setting& setting) { return dispatch_contest(setting, prepared); }});
  }
}

}  // namespace accy::bench
