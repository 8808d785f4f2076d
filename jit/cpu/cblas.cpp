#include "jit/cpu/cblas.hpp"

#include <cstring>

#include "jit/cpu/plugin_loader.hpp"
#include "jit/shared_library.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

constexpr int kCblasRowMajor = 101;
constexpr int kCblasNoTrans = 111;
constexpr int kCblasTrans = 112;
constexpr int kCblasUpper = 121;
constexpr int kCblasLower = 122;

template <class T>
struct Routines {
  void (*gemm)(int layout, int trans_a, int trans_b, int m, int n, int k, T alpha, const T* a,
               int lda, const T* b, int ldb, T beta, T* c, int ldc);
  void (*syrk)(int layout, int uplo, int trans, int n, int k, T alpha, const T* a, int lda, T beta,
               T* c, int ldc);

  Routines(const SharedLibrary& library, const char* gemm_name, const char* syrk_name)
      : gemm(library.require<decltype(gemm)>(gemm_name)),
        syrk(library.require<decltype(syrk)>(syrk_name)) {}
};

struct Cblas {
  Routines<float> f32;
  Routines<double> f64;
};

// Tuned libraries come before the generic names, which may lead to the reference implementation.
// All of these names stand for 32-bit sizes.
Cblas find_cblas() {
  const std::vector<std::string> names{"libopenblas.so.0", "libmkl_rt.so.2", "libblis.so.4",
                                       "libcblas.so.3", "libblas.so.3"};
  std::vector<std::string> failures;
  for (const std::string& name : names) {
    try {
      const SharedLibrary library(name);
      return {{library, "cblas_sgemm", "cblas_ssyrk"}, {library, "cblas_dgemm", "cblas_dsyrk"}};
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  fail(ErrorCode::unavailable, "there is no CBLAS: {}", joined(failures, "; "));
}

const Cblas& cblas() {
  constinit static std::atomic<const Cblas*> found = nullptr;
  return first_made(found, find_cblas);
}

template <class T>
void multiply_each(const Routines<T>& routines, const VendorProduct& product,
                   std::span<const std::uint64_t> words) {
  T alpha = 0;
  T beta = 0;
  std::memcpy(&alpha, &words[VendorProduct::kAlpha], sizeof(T));
  std::memcpy(&beta, &words[VendorProduct::kBeta], sizeof(T));
  const auto trans = [](const VendorProduct::Matrix& matrix) {
    return matrix.column_major ? kCblasTrans : kCblasNoTrans;
  };
  for (int batch = 0; batch < product.batches; ++batch) {
    const auto at = [&](VendorProduct::Word word, const VendorProduct::Matrix& matrix) {
      return reinterpret_cast<T*>(words[word]) + batch * matrix.batch_stride;
    };
    const T* a = at(VendorProduct::kA, product.a);
    T* c = at(VendorProduct::kC, product.c);
    if (product.part == VendorProduct::Part::all) {
      routines.gemm(kCblasRowMajor, trans(product.a), trans(product.b), product.m, product.n,
                    product.k, alpha, a, product.a.leading, at(VendorProduct::kB, product.b),
                    product.b.leading, beta, c, product.c.leading);
    } else {
      const int half = product.part == VendorProduct::Part::lower ? kCblasLower : kCblasUpper;
      routines.syrk(kCblasRowMajor, half, trans(product.a), product.n, product.k, alpha, a,
                    product.a.leading, beta, c, product.c.leading);
    }
  }
}

}  // namespace

void open_cblas() { cblas(); }

void multiply_with_cblas(const VendorProduct& product, std::span<const std::uint64_t> words) {
  if (product.input == DType::f64) return multiply_each(cblas().f64, product, words);
  multiply_each(cblas().f32, product, words);
}

}  // namespace accy::jit_cpu
