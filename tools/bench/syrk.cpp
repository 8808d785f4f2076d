#include <fmt/core.h>

#include "tools/bench/products.hpp"

namespace accy::bench {
namespace {

struct Gram {
  int n;
  int k;
  int batch = 1;
  bool trans = false;
};

// The lower half. Results start as zeros, so the other half agrees too.
Contest syrk_contest(const Setting& setting, const Gram& p, const std::string& prefix) {
  Random random;
  const Index a_size = Index{p.n} * p.k;
  const Index c_size = Index{p.n} * p.n;
  const auto a = random_factor<float>(p.batch * a_size, random);
  const Array<float> c(p.batch * c_size);
  const Tensor factor = p.trans ? a.shaped({p.batch, p.k, p.n}) : a.shaped({p.batch, p.n, p.k});
  const std::vector tensors{factor, c.shaped({p.batch, p.n, p.n})};
  const auto run = [&setting, p, tensors, a, c] {
    setting.runtime.run(Syrk{.trans = p.trans}, tensors);
  };

  const bool small = p.n <= 128;
  Contest contest{.accy = {"accy", run},
                  .work = double(p.batch * a_size) * (p.n + 1),
                  .rate = "GFLOP/s",
                  .target = {.problems = prefix + (small ? ", n up to 128" : ", large"),
                             .against = "the best BLAS",
                             .floor = small ? 1.3 : 1.0}};
  for (const Blas& blas : blas_libraries()) {
    const Array<float> result(c.size());
    const auto one = [=, &blas](Index i) {
      blas.f32.syrk(CblasRowMajor, CblasLower, p.trans ? CblasTrans : CblasNoTrans, p.n, p.k, 1,
                    &a[i * a_size], p.trans ? p.n : p.k, 0, &result[i * c_size], p.n);
    };
    contest.peers.push_back({.name = blas.name,
                             .run = each_matrix(blas, p.batch, setting.threads, one),
                             .agrees = sums_agree(c, result, p.k)});
  }
  if (p.n >= 1024) {
    const Array<float> whole(c.size());
    const Tensor left = p.trans ? factor.transpose(1, 2) : factor;
    const std::vector product{left, left.transpose(1, 2), whole.shaped({p.batch, p.n, p.n})};
    contest.peers.push_back(
        {.name = "accy's matmul",
         .run = [&setting, product, whole] { setting.runtime.run(Matmul{}, product); },
         .target = Target{prefix + ", large", "accy's matmul", 0, 1.7}});
  }
  return contest;
}

}  // namespace

void add_syrk_problems(Problems& problems) {
  const auto add = [&](const std::string& group, const Gram& p, bool on_request) {
    std::string name = fmt::format("f32 n = {}, k = {}", p.n, p.k);
    if (p.batch > 1) name += fmt::format(", batch of {}", p.batch);
    if (p.trans) name += ", trans";
    const auto set_up = [=](const Setting& setting) { return syrk_contest(setting, p, group); };
    problems.push_back({group, name, set_up, on_request});
  };
  for (const Gram& p : {Gram{32, 4096}, {128, 4096}, {1024, 1024}, {32, 256, 1024}}) {
    add("syrk", p, /*on_request=*/false);
  }

  Random random(problem_seed());
  const auto size = [&](int least, int most) { return int(log_uniform(random, least, most)); };
  for (int i = 0; i < 12; ++i) {
    const bool batched = i % 3 == 2;
    add("random Gram matrices",
        {i % 3 == 1 ? size(129, 1500) : size(8, 128), batched ? size(32, 512) : size(200, 5000),
         batched ? 128 : 1, i % 2 == 1},
        /*on_request=*/true);
  }
}

}  // namespace accy::bench
