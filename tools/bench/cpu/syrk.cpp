// Syrk's lower half, beside each BLAS.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/blas.hpp"

namespace accy::bench {
namespace {

struct Gram {
  int n;
  int k;
  int batch = 1;
  bool trans = false;
};

// Results start as zeros, so the other half agrees too.
void syrk_contest(CpuContest& c, const Gram& p) {
  const auto a = c.uniform<float>(p.trans ? Dims{p.batch, p.k, p.n} : Dims{p.batch, p.n, p.k});
  const Dims shape{p.batch, p.n, p.n};
  const auto ours = c.zeros<float>(shape);
  c.accy.time = c.running(Syrk{.trans = p.trans}, {a, ours});
  c.work = double(a.size()) * (p.n + 1);
  c.rate = "GFLOP/s";

  for (const Blas& blas : blas_libraries()) {
    const auto theirs = c.zeros<float>(shape);
    const auto one = [=, syrk = ACCY_PEER_FUNCTION(blas, cblas_ssyrk)](Index i) {
      syrk(CblasRowMajor, CblasLower, p.trans ? CblasTrans : CblasNoTrans, p.n, p.k, 1,
           &a[i * p.n * p.k], p.trans ? p.n : p.k, 0, &theirs[i * p.n * p.n], p.n);
    };
    c.peers.push_back(blas.for_each_matrix(p.batch, c.threads, one, close_to(ours, theirs, 1e-5)));
  }
  if (p.n < 1024) return;
  const Tensor left = p.trans ? a.tensor.transpose(1, 2) : a.tensor;
  const Timer product = c.running(Matmul{}, {left, left.transpose(1, 2), c.zeros<float>(shape)});
  c.peers.push_back({.name = "accy's matmul", .time = product, .apart = true});
}

Problem syrk_problem(const Gram& p) {
  std::string name = fmt::format("f32 n = {}, k = {}", p.n, p.k);
  if (p.batch > 1) name += fmt::format(", batch of {}", p.batch);
  if (p.trans) name += ", trans";
  return cpu_problem(p.n <= 128 ? "n up to 128" : "large", name, syrk_contest, p);
}

void list_syrk(Problems& problems) {
  for (const Gram& p : {Gram{32, 4096}, {128, 4096}, {1024, 1024}, {32, 256, 1024}}) {
    problems.push_back(syrk_problem(p));
  }
}

Problem draw_syrk(Generator& random, int number) {
  const auto size = [&](int least, int most) { return log_uniform(random, least, most); };
  const bool batched = number % 3 == 2;
  return syrk_problem({number % 3 == 1 ? size(129, 1500) : size(8, 128),
                       batched ? size(32, 512) : size(200, 5000), batched ? 128 : 1,
                       number % 2 == 1});
}

const Registration kSyrk({"syrk", "beside each BLAS", list_syrk, draw_syrk});

}  // namespace
}  // namespace accy::bench
