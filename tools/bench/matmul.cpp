#include <cblas.h>
#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#include "tools/bench/data.hpp"
#include "tools/bench/peers/library.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

const PeerLibrary& openblas() {
  static const PeerLibrary library("OpenBLAS", {"libopenblas.so.0"});
  if (!library) throw std::runtime_error("OpenBLAS is missing");
  return library;
}

struct Product {
  int m;
  int n;
  int k;
  int batch = 1;
  bool b_transposed = false;
  bool bias_and_gelu = false;
};

template <class T>
void blas_product(const Product& p, const T* a, const T* b, T* c) {
  constexpr std::size_t kPrecision = std::is_same_v<T, float> ? 0 : 1;
  static const auto gemv = std::get<kPrecision>(std::pair(
      ACCY_PEER_FUNCTION(openblas(), cblas_sgemv), ACCY_PEER_FUNCTION(openblas(), cblas_dgemv)));
  static const auto gemm = std::get<kPrecision>(std::pair(
      ACCY_PEER_FUNCTION(openblas(), cblas_sgemm), ACCY_PEER_FUNCTION(openblas(), cblas_dgemm)));
  if (p.m == 1 && !p.b_transposed) {
    gemv(CblasRowMajor, CblasTrans, p.k, p.n, 1, b, p.n, a, 1, 0, c, 1);
  } else {
    gemm(CblasRowMajor, CblasNoTrans, p.b_transposed ? CblasTrans : CblasNoTrans, p.m, p.n, p.k, 1,
         a, p.k, b, p.b_transposed ? p.k : p.n, 0, c, p.n);
  }
}

template <class T>
void add_bias_and_gelu(const Product& p, const T* bias, T* c) {
  in_parallel(p.m, [&](Index first, Index last) {
    for (T* row = c + first * p.n; row != c + last * p.n; row += p.n) {
      for (int j = 0; j < p.n; ++j) {
        const T x = row[j] + bias[j];
        row[j] = x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<T>));
      }
    }
  });
}

template <class T>
Array<T> random_operand(Index count, Random& random) {
  std::uniform_real_distribution<float> unit(-1, 1);
  return {count, [&] { return T(unit(random) * (std::is_integral_v<T> ? 127.0F : 1.0F)); }};
}

template <class Wide, class T>
Array<Wide> widened(const Array<T>& values) {
  if constexpr (std::is_same_v<Wide, T>) {
    return values;
  } else {
    return {std::ssize(values), [next = values.begin()]() mutable { return Wide(*next++); }};
  }
}

// OpenBLAS has no narrow types: it is given those operands as f32, converted off the clock.
template <class In, class Out>
Contest matmul_contest(const Setting& setting, const Product& p) {
  using Wide = std::conditional_t<std::is_same_v<In, double>, double, float>;
  const Index a_size = Index{p.m} * p.k;
  const Index b_size = Index{p.k} * p.n;
  const Index c_size = Index{p.m} * p.n;
  Random random;
  const auto a = random_operand<In>(p.batch * a_size, random);
  const auto b = random_operand<In>(p.batch * b_size, random);
  const auto bias = random_operand<Wide>(p.n, random);
  const Array<Out> c(p.batch * c_size);
  const Array<Wide> expected(p.batch * c_size);

  std::vector tensors{a.shaped({p.batch, p.m, p.k}),
                      p.b_transposed ? b.shaped({p.batch, p.n, p.k}).transpose(1, 2)
                                     : b.shaped({p.batch, p.k, p.n}),
                      c.shaped({p.batch, p.m, p.n})};
  if (p.batch == 1) {
    for (Tensor& t : tensors) t = t.reshape({t.shape()[1], t.shape()[2]});
  }
  if (p.bias_and_gelu) tensors.insert(tensors.end() - 1, bias.shaped({p.n}));
  const Matmul op{.epilogue = p.bias_and_gelu ? "gelu(x + e0)" : ""};
  const auto run_accy = [&setting, op, tensors, a, b] { setting.runtime.run(op, tensors); };

  // Threads do better on separate matrices of a batch than inside each.
  ACCY_PEER_FUNCTION(openblas(), openblas_set_num_threads)(p.batch > 1 ? 1 : setting.threads);
  const auto run_blas = [=, wide_a = widened<Wide>(a), wide_b = widened<Wide>(b)] {
    in_parallel(p.batch, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        blas_product(p, &wide_a[i * a_size], &wide_b[i * b_size], &expected[i * c_size]);
      }
    });
    if (p.bias_and_gelu) add_bias_and_gelu(p, bias.data(), expected.data());
  };

  // Rounding errors of random terms mostly cancel, so this is far inside the contract's bound.
  const double tolerance =
      std::is_integral_v<In> ? 0 : 4.0 * p.k * std::numeric_limits<Wide>::epsilon();
  const auto agrees = [=] {
    return std::ranges::equal(c, expected,
                              [&](double x, double y) { return std::abs(x - y) <= tolerance; });
  };
  const char* peer = p.bias_and_gelu             ? "OpenBLAS, then std::erf"
                     : !std::is_same_v<In, Wide> ? "OpenBLAS in f32"
                                                 : "OpenBLAS";
  return {.accy = {"accy", run_accy},
          .peers = {{.name = peer, .run = run_blas, .agrees = agrees}},
          .work = 2.0 * p.batch * c_size * p.k,
          .rate = std::is_integral_v<In> ? "GOP/s" : "GFLOP/s"};
}

template <class In = float, class Out = In>
Problem matmul_problem(const char* group, const Product& p) {
  std::string name = fmt::format("{} {}x{}x{}", to_string(dtype_of<In>), p.m, p.n, p.k);
  if (!std::is_same_v<In, Out>) name += fmt::format(" into {}", to_string(dtype_of<Out>));
  if (p.batch > 1) name += fmt::format(", batch of {}", p.batch);
  if (p.b_transposed) name += ", b transposed";
  if (p.bias_and_gelu) name += ", bias and GELU";
  return {fmt::format("matmul, {}", group), name,
          [p](const Setting& setting) { return matmul_contest<In, Out>(setting, p); }};
}

}  // namespace

void add_matmul_problems(Problems& problems) {
  const auto add = [&](const char* group, std::initializer_list<Product> products) {
    for (const Product& product : products) problems.push_back(matmul_problem(group, product));
  };
  constexpr Product k1024{1024, 1024, 1024};
  add("large", {{256, 256, 256}, {512, 512, 512}});
  problems.push_back(matmul_problem("large", k1024));
  add("large", {{2048, 2048, 2048},
                {1001, 997, 1003},
                {.m = 1024, .n = 1024, .k = 1024, .b_transposed = true}});
  problems.push_back(matmul_problem<double>("large", k1024));
  add("skinny", {{1, 4096, 4096},
                 {8, 4096, 4096},
                 {32, 3072, 768},
                 {.m = 32, .n = 50257, .k = 768, .b_transposed = true},
                 {4096, 16, 4096},
                 {64, 64, 65536}});
  add("batched",
      {{.m = 16, .n = 16, .k = 16, .batch = 4096}, {.m = 128, .n = 128, .k = 64, .batch = 96}});
  for (const int size : {4, 8, 16, 23, 32}) add("tiny", {{size, size, size}});
  add("fused and narrow", {{.m = 128, .n = 3072, .k = 768, .bias_and_gelu = true}});
  problems.push_back(matmul_problem<std::int8_t, std::int32_t>("fused and narrow", k1024));
  problems.push_back(matmul_problem<bf16, float>("fused and narrow", k1024));
}

}  // namespace accy::bench
