// Matmul, beside each BLAS, oneDNN and libxsmm.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/blas.hpp"
#include "tools/bench/peers/onednn.hpp"

// It comes only as a static library, so it is found when the benchmark is built.
#ifdef ACCY_BENCH_HAS_XSMM
#include <libxsmm.h>
#endif

namespace accy::bench {
namespace {

struct Product {
  int m;
  int n;
  int k;
  int batch = 1;
  bool b_transposed = false;

  Dims shape(int rows, int columns) const {
    return batch == 1 ? Dims{rows, columns} : Dims{batch, rows, columns};
  }
  CBLAS_TRANSPOSE b_order() const { return b_transposed ? CblasTrans : CblasNoTrans; }
  int b_stride() const { return b_transposed ? k : n; }
};

template <class In, class Out = In>
struct Factors {
  Factors(CpuContest& c, const Product& sizes)
      : p(sizes),
        a(c.uniform<In>(p.shape(p.m, p.k))),
        b(c.uniform<In>(p.b_transposed ? p.shape(p.n, p.k) : p.shape(p.k, p.n))),
        ours(c.zeros<Out>(p.shape(p.m, p.n))) {
    c.work = 2.0 * double(ours.size()) * p.k;
    c.rate = std::is_integral_v<In> ? "GOP/s" : "GFLOP/s";
  }

  Tensor right() const { return p.b_transposed ? b.tensor.transpose(-1, -2) : b.tensor; }
  std::vector<Tensor> tensors() const { return {a, right(), ours}; }
  std::function<bool()> agrees(const Array<Out>& theirs) const {
    return close_to(ours, theirs, std::is_same_v<Out, double> ? 1e-13 : 5e-5);
  }

  Product p;
  Array<In> a;
  Array<In> b;
  Array<Out> ours;
};

template <class T>
using Gemm = std::conditional_t<sizeof(T) == 4, decltype(cblas_sgemm), decltype(cblas_dgemm)>;
template <class T>
using Gemv = std::conditional_t<sizeof(T) == 4, decltype(cblas_sgemv), decltype(cblas_dgemv)>;
template <class T>
using GemmBatch = void(CBLAS_ORDER, CBLAS_TRANSPOSE, CBLAS_TRANSPOSE, int m, int n, int k, T alpha,
                       const T* a, int lda, int a_step, const T* b, int ldb, int b_step, T beta,
                       T* c, int ldc, int c_step, int batch);

template <class T>
void add_blas_peers(CpuContest& c, const Factors<T>& x, int threads) {
  const Product p = x.p;
  const std::string prefix = sizeof(T) == 4 ? "cblas_s" : "cblas_d";
  for (const Blas& blas : blas_libraries()) {
    const auto theirs = c.zeros<T>(x.ours.tensor.shape());
    const auto one = [=, gemm = blas.find<Gemm<T>>(prefix + "gemm"),
                      gemv = blas.find<Gemv<T>>(prefix + "gemv")](Index i) {
      const T* a = &x.a[i * p.m * p.k];
      const T* b = &x.b[i * p.k * p.n];
      T* out = &theirs[i * p.m * p.n];
      if (p.n == 1) return gemv(CblasRowMajor, CblasNoTrans, p.m, p.k, 1, a, p.k, b, 1, 0, out, 1);
      if (p.m == 1 && p.b_transposed) {
        return gemv(CblasRowMajor, CblasNoTrans, p.n, p.k, 1, b, p.k, a, 1, 0, out, 1);
      }
      if (p.m == 1) return gemv(CblasRowMajor, CblasTrans, p.k, p.n, 1, b, p.n, a, 1, 0, out, 1);
      gemm(CblasRowMajor, CblasNoTrans, p.b_order(), p.m, p.n, p.k, 1, a, p.k, b, p.b_stride(), 0,
           out, p.n);
    };
    c.peers.push_back(blas.for_each_matrix(p.batch, threads, one, x.agrees(theirs)));

    // OpenBLAS 0.3.34's crashes on small matrices. It is a loop over gemm, which is timed anyway.
    auto* batched = blas.find<GemmBatch<T>>(prefix + "gemm_batch_strided");
    if (p.batch == 1 || batched == nullptr || blas.name == "OpenBLAS") continue;
    const auto all = [=] {
      batched(CblasRowMajor, CblasNoTrans, p.b_order(), p.m, p.n, p.k, 1, x.a.data(), p.k,
              p.m * p.k, x.b.data(), p.b_stride(), p.k * p.n, 0, theirs.data(), p.n, p.m * p.n,
              p.batch);
    };
    c.peers.push_back(blas.with_threads(threads, all, x.agrees(theirs)));
    c.peers.back().name += " in one call";
  }
}

void add_onednn(CpuContest& c, const Factors<float>& x, const Tensor* bias) {
  const auto theirs = c.zeros<float>(x.ours.tensor.shape());
  c.peers.push_back(onednn_matmul(x.a, x.right(), bias, theirs, c.threads));
  c.peers.back().agrees = x.agrees(theirs);
}

// Its kernels have no threads, so they get the matrices of a batch, or equal parts of a lone one.
#ifdef ACCY_BENCH_HAS_XSMM
Contender xsmm_peer(CpuContest& c, const Factors<float>& x, int threads) {
  const Product p = x.p;
  const int parts = p.batch == 1 && std::max(p.m, p.n) % threads == 0 ? threads : 1;
  const int rows = p.m >= p.n ? p.m / parts : p.m;
  const int columns = p.m >= p.n ? p.n : p.n / parts;
  const float alpha = 1;
  const float beta = 0;
  const int flags = LIBXSMM_GEMM_FLAG_NONE;
  const int prefetch = LIBXSMM_PREFETCH_NONE;
  // Its matrices are column-major, so it is asked for the transpose.
  const auto kernel =
      libxsmm_smmdispatch(columns, rows, p.k, &p.n, &p.k, &p.n, &alpha, &beta, &flags, &prefetch);
  if (kernel == nullptr) return {"libxsmm's kernel of this size"};

  const Index down = rows == p.m ? 0 : rows;
  const Index across = columns == p.n ? 0 : columns;
  const Index a_step = parts == 1 ? p.m * p.k : down * p.k;
  const Index b_step = parts == 1 ? p.k * p.n : across;
  const Index c_step = parts == 1 ? p.m * p.n : down * p.n + across;
  const auto theirs = c.zeros<float>(x.ours.tensor.shape());
  const auto one = [=, a = x.a.data(), b = x.b.data(), out = theirs.data()](Index i) {
    kernel(b + i * b_step, a + i * a_step, out + i * c_step);
  };
  return {"libxsmm", LIBXSMM_VERSION, timed([=] { in_parallel(p.batch * parts, one); }),
          x.agrees(theirs)};
}
#else
Contender xsmm_peer(CpuContest& /*c*/, const Factors<float>& /*x*/, int /*threads*/) {
  return {"libxsmm"};
}
#endif

template <class T>
void plain_contest(CpuContest& c, const Product& p) {
  const Factors<T> x(c, p);
  c.accy.time = c.running(Matmul{}, x.tensors());
  add_blas_peers(c, x, c.threads);
  if constexpr (std::is_same_v<T, float>) {
    add_onednn(c, x, nullptr);
    // libxsmm does not block for the caches, so it is no match for large products.
    if (std::min(p.m, p.n) <= 128 && !p.b_transposed) c.peers.push_back(xsmm_peer(c, x, c.threads));
  }
}

// Threads would only slow the peers down. libxsmm's bare kernel is no library call, so it stands
// apart.
void tiny_contest(CpuContest& c, const Product& p) {
  const Factors<float> x(c, p);
  const Plan plan = c.runtime.prepare(Matmul{}, x.tensors());
  c.accy.time = timed([plan, tensors = x.tensors()] { plan.run(tensors); });
  add_blas_peers(c, x, 1);
  c.peers.push_back(xsmm_peer(c, x, 1));
  c.peers.back().apart = true;
}

void fused_contest(CpuContest& c, const Product& p) {
  const Factors<float> x(c, p);
  const Tensor bias = c.uniform<float>({1, p.n});
  c.accy.time = c.running(Matmul{.epilogue = "gelu(x + e0)"}, {x.a, x.b, bias, x.ours});
  add_onednn(c, x, &bias);
}

// Against accy itself, on the same values as f32.
template <class In, class Out>
void narrow_contest(CpuContest& c, const Product& p) {
  const Factors<float> wide(c, p);
  const Factors<In, Out> x(c, p);
  std::ranges::copy(x.a, wide.a.begin());
  std::ranges::copy(x.b, wide.b.begin());
  c.accy.time = c.running(Matmul{}, x.tensors());
  c.peers.push_back({"accy in f32", "", c.running(Matmul{}, wide.tensors()),
                     close_to(x.ours, wide.ours, std::is_integral_v<In> ? 0 : 5e-5)});
}

Problem matmul_problem(const char* kind, const Product& p,
                       void (*set_up)(CpuContest&, const Product&) = plain_contest<float>,
                       const char* type = "f32", const char* detail = "") {
  std::string name = fmt::format("{} {}x{}x{}{}", type, p.m, p.n, p.k, detail);
  if (p.batch > 1) name += fmt::format(", batch of {}", p.batch);
  if (p.b_transposed) name += ", b transposed";
  return cpu_problem(kind, name, set_up, p);
}

constexpr const char* kTiny = "tiny, by a Plan";

void list_matmul(Problems& problems) {
  const auto add = [&](const char* kind, const Product& p, auto... how) {
    problems.push_back(matmul_problem(kind, p, how...));
  };
  constexpr Product k1024{1024, 1024, 1024};
  for (const int size : {256, 512, 1024, 2048}) add("large", {size, size, size});
  add("large", {1001, 997, 1003});
  add("large", {.m = 1024, .n = 1024, .k = 1024, .b_transposed = true});
  add("large", k1024, plain_contest<double>, "f64");

  add("skinny", {1, 4096, 4096});
  add("skinny", {8, 4096, 4096});
  add("skinny", {32, 3072, 768});
  add("skinny", {.m = 32, .n = 50257, .k = 768, .b_transposed = true});
  add("skinny", {4096, 16, 4096});
  add("skinny", {64, 64, 65536});
  add("batched", {.m = 16, .n = 16, .k = 16, .batch = 4096});
  add("batched", {.m = 128, .n = 128, .k = 64, .batch = 96});
  for (const int size : {4, 8, 16, 23, 32}) add(kTiny, {size, size, size}, tiny_contest);

  add("bias and GELU", {128, 3072, 768}, fused_contest, "f32", ", bias and GELU");
  add("i8", k1024, narrow_contest<std::int8_t, std::int32_t>, "i8", " into i32");
  add("bf16", k1024, narrow_contest<bf16, float>, "bf16", " into f32");
}

// Any extent may be as small as 1, but the product is not tiny.
Problem draw_any_sizes(Generator& random, bool transposed) {
  while (true) {
    const auto size = [&] { return log_uniform(random, 1, 1 << 15); };
    const Product p{size(), size(), size(), 1, transposed};
    const Index terms = Index{p.m} * p.n * p.k;
    const Index largest = terms / std::min({p.m, p.n, p.k});
    if (terms < 1 << 16 || terms > 1 << 28 || largest > 1 << 23) continue;
    if (random() % 2 == 0) return matmul_problem("any sizes", p);
    return matmul_problem("any sizes", p, plain_contest<double>, "f64");
  }
}

Problem draw_matmul(Generator& random, int number) {
  const auto size = [&](int least, int most) { return log_uniform(random, least, most); };
  const bool transposed = random() % 3 == 0;
  if (number % 3 != 0) return draw_any_sizes(random, transposed);
  switch (number / 3 % 5) {
    case 0:
      return matmul_problem("large",
                            {size(200, 2000), size(200, 2000), size(200, 2000), 1, transposed});
    case 1:
      return matmul_problem("skinny",
                            {size(1, 64), size(500, 8000), size(200, 4000), 1, transposed});
    case 2:
      return matmul_problem("skinny",
                            {size(500, 8000), size(1, 64), size(200, 4000), 1, transposed});
    case 3: return matmul_problem(kTiny, {size(4, 40), size(4, 40), size(4, 40)}, tiny_contest);
    default:
      Product p{size(4, 128), size(4, 128), size(4, 128), 1, transposed};
      p.batch = (1 << 21) / (p.m * p.k + p.k * p.n + p.m * p.n);
      return matmul_problem("batched", p);
  }
}

const Registration kMatmul({"matmul", "beside each BLAS, oneDNN and libxsmm", list_matmul,
                            draw_matmul});

}  // namespace
}  // namespace accy::bench
