#include <fmt/core.h>

#include "tools/bench/peers/onednn.hpp"
#include "tools/bench/peers/xsmm.hpp"
#include "tools/bench/products.hpp"

namespace accy::bench {
namespace {

struct Product {
  int m;
  int n;
  int k;
  int batch = 1;
  bool b_transposed = false;

  Index a_size() const { return Index{m} * k; }
  Index b_size() const { return Index{k} * n; }
  Index c_size() const { return Index{m} * n; }
};

template <class In, class Out = In>
struct Operands {
  Product p;
  Random random{};
  Array<In> a = random_factor<In>(p.batch * p.a_size(), random);
  Array<In> b = random_factor<In>(p.batch * p.b_size(), random);
  Array<Out> c{p.batch * p.c_size()};

  template <class T>
  Tensor matrices(const Array<T>& values, int rows, int columns) const {
    return p.batch == 1 ? values.shaped({rows, columns}) : values.shaped({p.batch, rows, columns});
  }
  std::vector<Tensor> tensors(const Array<Out>& result) const {
    return {matrices(a, p.m, p.k),
            p.b_transposed ? matrices(b, p.n, p.k).transpose(-1, -2) : matrices(b, p.k, p.n),
            matrices(result, p.m, p.n)};
  }

  Contender by_run(const Setting& setting) const {
    return {"accy", [&setting, all = tensors(c), *this] { setting.runtime.run(Matmul{}, all); }};
  }
  Contest contest(const Contender& accy, const Target& target) const {
    return {.accy = accy,
            .work = 2.0 * double(p.batch * p.c_size()) * p.k,
            .rate = std::is_integral_v<In> ? "GOP/s" : "GFLOP/s",
            .target = target};
  }
  // `runner(result)` makes the peer's function, which gets a result of its own.
  template <class Runner>
  Contender peer(const std::string& name, Runner runner) const {
    const Array<Out> result(c.size());
    return {.name = name, .run = runner(result), .agrees = sums_agree(c, result, p.k)};
  }
};

template <class T>
void blas_product(const Blas::Functions<T>& blas, const Product& p, const T* a, const T* b, T* c) {
  if (p.n == 1) {
    blas.gemv(CblasRowMajor, CblasNoTrans, p.m, p.k, 1, a, p.k, b, 1, 0, c, 1);
  } else if (p.m == 1 && p.b_transposed) {
    blas.gemv(CblasRowMajor, CblasNoTrans, p.n, p.k, 1, b, p.k, a, 1, 0, c, 1);
  } else if (p.m == 1) {
    blas.gemv(CblasRowMajor, CblasTrans, p.k, p.n, 1, b, p.n, a, 1, 0, c, 1);
  } else {
    blas.gemm(CblasRowMajor, CblasNoTrans, p.b_transposed ? CblasTrans : CblasNoTrans, p.m, p.n,
              p.k, 1, a, p.k, b, p.b_transposed ? p.k : p.n, 0, c, p.n);
  }
}

template <class T>
void add_blas_peers(Contest& contest, const Operands<T>& x, int threads) {
  const Product p = x.p;
  for (const Blas& blas : blas_libraries()) {
    const Blas::Functions<T>& functions = blas.of<T>();
    contest.peers.push_back(x.peer(blas.name, [&](const Array<T>& c) {
      return each_matrix(
          blas, p.batch, threads, [&functions, p, a = x.a.data(), b = x.b.data(), c](Index i) {
            blas_product(functions, p, a + i * p.a_size(), b + i * p.b_size(), &c[i * p.c_size()]);
          });
    }));
    if (p.batch == 1 || functions.gemm_batch_strided == nullptr) continue;
    contest.peers.push_back(x.peer(blas.name + ", one call", [&](const Array<T>& c) {
      return [&blas, &functions, threads, p, a = x.a.data(), b = x.b.data(), c] {
        blas.set_threads(threads);
        functions.gemm_batch_strided(CblasRowMajor, CblasNoTrans,
                                     p.b_transposed ? CblasTrans : CblasNoTrans, p.m, p.n, p.k, 1,
                                     a, p.k, int(p.a_size()), b, p.b_transposed ? p.k : p.n,
                                     int(p.b_size()), 0, c.data(), p.n, int(p.c_size()), p.batch);
      };
    }));
  }
}

Contender onednn_peer(const Operands<float>& x, const Tensor* bias, int threads) {
  return x.peer("oneDNN", [&](const Array<float>& c) {
    const std::vector<Tensor> tensors = x.tensors(c);
    return onednn_matmul(tensors[0], tensors[1], bias, tensors[2], threads);
  });
}

// Its kernels have no threads, so they get the matrices of a batch, or equal parts of a lone one.
Contender xsmm_peer(const Operands<float>& x, int threads) {
  const Product p = x.p;
  const int longer = std::max(p.m, p.n);
  const int parts = p.batch == 1 && longer % threads == 0 ? threads : 1;
  const int rows = p.m >= p.n ? p.m / parts : p.m;
  const int columns = p.m >= p.n ? p.n : p.n / parts;
  const XsmmKernel kernel = xsmm_kernel(rows, columns, p.k, p.n);
  return x.peer("libxsmm", [&](const Array<float>& c) -> std::function<void()> {
    if (kernel == nullptr) return {};
    const Index down = rows == p.m ? 0 : rows;
    const Index across = columns == p.n ? 0 : columns;
    const Index a_step = parts == 1 ? p.a_size() : down * p.k;
    const Index b_step = parts == 1 ? p.b_size() : across;
    const Index c_step = parts == 1 ? p.c_size() : down * p.n + across;
    return [=, a = x.a.data(), b = x.b.data()] {
      in_parallel(Index{p.batch} * parts, [&](Index first, Index last) {
        for (Index i = first; i < last; ++i) kernel(b + i * b_step, a + i * a_step, &c[i * c_step]);
      });
    };
  });
}

template <class T>
Contest library_contest(const Setting& setting, const Product& p, const Target& target,
                        bool with_xsmm) {
  const Operands<T> x{p};
  Contest contest = x.contest(x.by_run(setting), target);
  add_blas_peers(contest, x, setting.threads);
  if constexpr (std::is_same_v<T, float>) {
    contest.peers.push_back(onednn_peer(x, nullptr, setting.threads));
    if (with_xsmm && !p.b_transposed) contest.peers.push_back(xsmm_peer(x, setting.threads));
  }
  return contest;
}

// A run is many calls in one loop, so that the clock and std::function count for nothing.
Contest tiny_contest(const Setting& setting, const Product& p, const std::string& group) {
  constexpr int kCalls = 256;
  const auto repeated = [](const auto& one) -> std::function<void()> {
    return [one] {
      for (int i = 0; i < kCalls; ++i) one();
    };
  };
  const Operands<float> x{p};
  const std::vector<Tensor> tensors = x.tensors(x.c);
  const Plan plan = setting.runtime.prepare(Matmul{}, tensors);
  Contest contest = x.contest({"accy", repeated([plan, tensors, x] { plan.run(tensors); })},
                              {.problems = group, .against = "the best BLAS", .mean = 2});
  contest.calls = kCalls;

  const float* a = x.a.data();
  const float* b = x.b.data();
  for (const Blas& blas : blas_libraries()) {
    contest.peers.push_back(x.peer(blas.name, [&](const Array<float>& c) -> std::function<void()> {
      if (!blas.installed()) return {};
      blas.set_threads(1);
      return repeated([&blas, p, a, b, c] { blas_product(blas.f32, p, a, b, c.data()); });
    }));
  }
  const XsmmKernel kernel = xsmm_kernel(p.m, p.n, p.k, p.n);
  contest.peers.push_back(x.peer("libxsmm", [&](const Array<float>& c) -> std::function<void()> {
    if (kernel == nullptr) return {};
    return repeated([kernel, a, b, c] { kernel(b, a, c.data()); });
  }));
  contest.peers.back().target =
      std::min({p.m, p.n, p.k}) < 16
          ? Target{}
          : Target{.problems = group + ", from 16 up", .against = "libxsmm", .floor = 0.85};
  return contest;
}

Contest fused_contest(const Setting& setting, const Product& p) {
  Operands<float> x{p};
  const Array<float> bias = random_factor<float>(p.n, x.random);
  const Tensor row = bias.shaped({1, p.n});
  std::vector<Tensor> tensors = x.tensors(x.c);
  tensors.insert(tensors.end() - 1, row);
  const auto run = [&setting, tensors, x, bias] {
    setting.runtime.run(Matmul{.epilogue = "gelu(x + e0)"}, tensors);
  };
  Contest contest = x.contest(
      {"accy", run},
      {.problems = "matmul with bias and GELU", .against = "oneDNN with post-ops", .floor = 1});
  contest.peers.push_back(onednn_peer(x, &row, setting.threads));
  return contest;
}

// Against accy itself, on the same values as f32.
template <class In, class Out>
Contest narrow_contest(const Setting& setting, const Product& p, double least) {
  const Operands<In, Out> x{p};
  const Operands<float> wide{p};
  std::ranges::transform(x.a, wide.a.begin(), [](In value) { return float(value); });
  std::ranges::transform(x.b, wide.b.begin(), [](In value) { return float(value); });
  Contest contest =
      x.contest(x.by_run(setting), {.problems = fmt::format("matmul, {}", to_string(dtype_of<In>)),
                                    .against = "accy in f32",
                                    .floor = least});
  contest.peers.push_back({.name = "accy in f32",
                           .run = wide.by_run(setting).run,
                           .agrees = sums_agree(x.c, wide.c, p.k)});
  return contest;
}

std::string name_of(const Product& p, DType dtype = DType::f32) {
  std::string name = fmt::format("{} {}x{}x{}", to_string(dtype), p.m, p.n, p.k);
  if (p.batch > 1) name += fmt::format(", batch of {}", p.batch);
  if (p.b_transposed) name += ", b transposed";
  return name;
}

struct Group {
  Problems& problems;
  std::string name;
  Target target;
  bool with_xsmm = false;
  bool on_request = false;

  template <class T = float>
  void add(const Product& p) const {
    const auto set_up = [p, aim = target, xsmm = with_xsmm](const Setting& setting) {
      return library_contest<T>(setting, p, aim, xsmm);
    };
    problems.push_back({name, name_of(p, dtype_of<T>), set_up, on_request});
  }
};

Target large_target(const std::string& problems) {
  return {problems, "the best library", 1.0, 0.93};
}
Target skinny_target(const std::string& problems) {
  return {problems, "the best library", 1.15, 0.95};
}

void add_tiny(Problems& problems, const std::string& group, const Product& p, bool on_request) {
  const std::string judged = on_request ? group + ", tiny" : group;
  const auto set_up = [=](const Setting& setting) { return tiny_contest(setting, p, judged); };
  problems.push_back({group, name_of(p), set_up, on_request});
}

// Shapes of the same kinds that no kernel or model was fitted to.
void add_random_problems(Problems& problems) {
  Random random(problem_seed());
  const auto size = [&](int least, int most) { return int(log_uniform(random, least, most)); };
  const Group large{problems, "random products", large_target("random products, large"), false,
                    true};
  const Group skinny{problems, "random products",
                     skinny_target("random products, skinny and batched"), true, true};
  for (int i = 0; i < 6; ++i) {
    large.add({size(200, 2000), size(200, 2000), size(200, 2000), 1, i % 3 == 2});
  }
  for (int i = 0; i < 12; ++i) {
    Product p{size(1, 64), size(500, 8000), size(200, 4000), 1, i % 4 >= 2};
    if (i % 2 == 1) std::swap(p.m, p.n);
    skinny.add(p);
  }
  for (int i = 0; i < 6; ++i) {
    Product p{size(4, 128), size(4, 128), size(4, 128), 1, i % 3 == 2};
    p.batch = int((Index{1} << 21) / (p.a_size() + p.b_size() + p.c_size()));
    skinny.add(p);
  }
  for (int i = 0; i < 6; ++i) {
    add_tiny(problems, "random products", {size(4, 40), size(4, 40), size(4, 40)}, true);
  }
}

}  // namespace

void add_matmul_problems(Problems& problems) {
  constexpr Product k1024{1024, 1024, 1024};
  const Group large{problems, "matmul, large", large_target("matmul, large")};
  for (const int size : {256, 512, 1024, 2048}) large.add({size, size, size});
  large.add({1001, 997, 1003});
  large.add({.m = 1024, .n = 1024, .k = 1024, .b_transposed = true});
  large.add<double>(k1024);

  const std::string mixed = "matmul, skinny and batched";
  const Group skinny{problems, mixed, skinny_target(mixed), /*with_xsmm=*/true};
  for (const Product& p : {Product{1, 4096, 4096},
                           {8, 4096, 4096},
                           {32, 3072, 768},
                           {.m = 32, .n = 50257, .k = 768, .b_transposed = true},
                           {4096, 16, 4096},
                           {64, 64, 65536},
                           {.m = 16, .n = 16, .k = 16, .batch = 4096},
                           {.m = 128, .n = 128, .k = 64, .batch = 96}}) {
    skinny.add(p);
  }

  for (const int size : {4, 8, 16, 23, 32}) {
    add_tiny(problems, "matmul, tiny, by a Plan", {size, size, size}, /*on_request=*/false);
  }

  const auto add_other = [&](const std::string& name, const auto& set_up) {
    problems.push_back({"matmul, fused and narrow", name, set_up});
  };
  constexpr Product kLayer{128, 3072, 768};
  add_other(name_of(kLayer) + ", bias and GELU",
            [=](const Setting& setting) { return fused_contest(setting, kLayer); });
  add_other(name_of(k1024, DType::i8) + " into i32", [=](const Setting& setting) {
    return narrow_contest<std::int8_t, std::int32_t>(setting, k1024, 1.3);
  });
  add_other(name_of(k1024, DType::bf16) + " into f32", [=](const Setting& setting) {
    return narrow_contest<bf16, float>(setting, k1024, 0.9);
  });

  add_random_problems(problems);
}

}  // namespace accy::bench
