// OpenBLAS, BLIS and MKL side by side, each through its own CBLAS.
#pragma once

#include <cblas.h>

#include <functional>
#include <string>
#include <type_traits>
#include <vector>

namespace accy::bench {

// A function is null if the library lacks it, or is not installed.
struct Blas {
  std::string name;
  std::function<void(int)> set_threads{};

  template <class T>
  struct Functions {
    void (*gemm)(CBLAS_ORDER, CBLAS_TRANSPOSE, CBLAS_TRANSPOSE, int m, int n, int k, T alpha,
                 const T* a, int lda, const T* b, int ldb, T beta, T* c, int ldc) = nullptr;
    void (*gemm_batch_strided)(CBLAS_ORDER, CBLAS_TRANSPOSE, CBLAS_TRANSPOSE, int m, int n, int k,
                               T alpha, const T* a, int lda, int a_step, const T* b, int ldb,
                               int b_step, T beta, T* c, int ldc, int c_step, int batch) = nullptr;
    void (*gemv)(CBLAS_ORDER, CBLAS_TRANSPOSE, int m, int n, T alpha, const T* a, int lda,
                 const T* x, int x_step, T beta, T* y, int y_step) = nullptr;
    void (*syrk)(CBLAS_ORDER, CBLAS_UPLO, CBLAS_TRANSPOSE, int n, int k, T alpha, const T* a,
                 int lda, T beta, T* c, int ldc) = nullptr;
  };
  Functions<float> f32{};
  Functions<double> f64{};

  bool installed() const { return f32.gemm != nullptr; }
  template <class T>
  const Functions<T>& of() const {
    if constexpr (std::is_same_v<T, float>) {
      return f32;
    } else {
      return f64;
    }
  }
};

// All three, installed or not, OpenBLAS first.
const std::vector<Blas>& blas_libraries();

}  // namespace accy::bench
