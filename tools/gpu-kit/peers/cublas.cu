// Matrix products by cuBLASLt, with the fastest of the algorithms that it suggests. cuBLAS
// has a syrk only for one matrix of 32 bits or more; the others are products of a and its
// transpose.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <limits>

#include "peer.hpp"
#include "runtime.cuh"

namespace kit {
namespace {

constexpr std::size_t kWorkspaceBytes = std::size_t{128} << 20;
constexpr int kSuggestions = 8;

void check_lt(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasLtGetStatusName(status));
}

cublasLtHandle_t handle() {
  static const cublasLtHandle_t shared = [] {
    cublasLtHandle_t created = nullptr;
    check_lt(cublasLtCreate(&created));
    return created;
  }();
  return shared;
}

std::string version_text() {
  const std::size_t version = cublasLtGetVersion();
  return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

using Layout = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

cudaDataType element_type(const Call& call) {
  if (call.dtype == "bf16") return CUDA_R_16BF;
  if (call.dtype == "f32") return CUDA_R_32F;
  if (call.dtype == "f64") return CUDA_R_64F;
  if (call.dtype == "c64") return CUDA_C_32F;
  if (call.dtype == "c128") return CUDA_C_64F;
  throw std::runtime_error("not bf16, f32, f64, c64 or c128");
}

Layout column_major(const Call& call, std::int64_t rows, std::int64_t columns) {
  cublasLtMatrixLayout_t created = nullptr;
  check_lt(cublasLtMatrixLayoutCreate(&created, element_type(call), rows, columns, rows));
  const Layout layout(created, cublasLtMatrixLayoutDestroy);
  if (call.batch > 1) {
    const std::int32_t count = call.batch;
    const std::int64_t stride = rows * columns;
    check_lt(cublasLtMatrixLayoutSetAttribute(created, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                                              sizeof count));
    check_lt(cublasLtMatrixLayoutSetAttribute(created, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                              &stride, sizeof stride));
  }
  return layout;
}

// A row-major matrix is its transpose in column-major order, so this computes c' = b' a'.
class Product final : public Peer {
 public:
  explicit Product(const Call& call)
      : call_(call),
        a_(call.a_transposed ? column_major(call, call.m, call.k)
                             : column_major(call, call.k, call.m)),
        b_(call.squares() ? a_ : column_major(call, call.n, call.k)),
        c_(column_major(call, call.n, call.m)) {
    cublasLtMatmulDesc_t created = nullptr;
    check_lt(cublasLtMatmulDescCreate(&created, is_wide() ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                                      call.dtype == "bf16" ? CUDA_R_32F : element_type(call)));
    operation_.reset(created, cublasLtMatmulDescDestroy);
    if (call.squares()) {
      call_.in[1] = call.in[0];
      set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{call.op == "herk" ? CUBLAS_OP_C : CUBLAS_OP_T});
    }
    if (call.a_transposed) set(CUBLASLT_MATMUL_DESC_TRANSB, std::int32_t{CUBLAS_OP_T});
    if (call.bias_and_gelu) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_GELU_BIAS});
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.in[2]);
    }
    choose_algorithm();
  }

  std::string name() const override { return "cuBLASLt " + version_text(); }

  void run() override { check_lt(multiply(algorithm_)); }

 private:
  bool is_wide() const { return call_.dtype == "f64" || call_.dtype == "c128"; }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    check_lt(cublasLtMatmulDescSetAttribute(operation_.get(), attribute, &value, sizeof value));
  }

  cublasStatus_t multiply(const cublasLtMatmulAlgo_t& algorithm) {
    // A real scale is the first part of a complex one.
    const auto with = [&](auto alpha, auto beta) {
      return cublasLtMatmul(handle(), operation_.get(), &alpha, call_.in[1], b_.get(), call_.in[0],
                            a_.get(), &beta, call_.out[0], c_.get(), call_.out[0], c_.get(),
                            &algorithm, workspace_.get(), kWorkspaceBytes, nullptr);
    };
    return is_wide() ? with(double2{1, 0}, double2{}) : with(float2{1, 0}, float2{});
  }

  float milliseconds_of(const cublasLtMatmulAlgo_t& algorithm) {
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    check(cudaEventRecord(start));
    for (int i = 0; i < 3; ++i) check_lt(multiply(algorithm));
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    return milliseconds;
  }

  void choose_algorithm() {
    cublasLtMatmulPreference_t created = nullptr;
    check_lt(cublasLtMatmulPreferenceCreate(&created));
    const std::shared_ptr<cublasLtMatmulPreferenceOpaque_t> preference(
        created, cublasLtMatmulPreferenceDestroy);
    const std::uint64_t workspace_bytes = kWorkspaceBytes;
    check_lt(cublasLtMatmulPreferenceSetAttribute(created, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                  &workspace_bytes, sizeof workspace_bytes));
    // As in accy, partial sums stay in the accumulator's type.
    const std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    check_lt(cublasLtMatmulPreferenceSetAttribute(
        created, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));

    cublasLtMatmulHeuristicResult_t suggested[kSuggestions];
    int count = 0;
    check_lt(cublasLtMatmulAlgoGetHeuristic(handle(), operation_.get(), b_.get(), a_.get(),
                                            c_.get(), c_.get(), created, kSuggestions, suggested,
                                            &count));
    constexpr float kNone = std::numeric_limits<float>::infinity();
    float best = kNone;
    for (int i = 0; i < count; ++i) {
      // This first run also loads the algorithm's code.
      if (multiply(suggested[i].algo) != CUBLAS_STATUS_SUCCESS) continue;
      if (const float taken = milliseconds_of(suggested[i].algo); taken < best) {
        best = taken;
        algorithm_ = suggested[i].algo;
      }
    }
    if (best == kNone) throw std::runtime_error("cuBLASLt has no algorithm for this");
  }

  Call call_;
  Layout a_;
  Layout b_;
  Layout c_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  std::shared_ptr<void> workspace_ = device_memory(kWorkspaceBytes);
  cublasLtMatmulAlgo_t algorithm_{};
};

// In column-major order a is k x n, and the lower half of c is the upper.
class HalfProduct final : public Peer {
 public:
  explicit HalfProduct(const Call& call) : call_(call) {
    if (call.dtype != (is_herk() ? "c64" : "f32") || call.batch != 1) {
      throw std::runtime_error("not one f32 or c64 matrix");
    }
    cublasHandle_t created = nullptr;
    check_lt(cublasCreate(&created));
    handle_.reset(created, cublasDestroy);
  }

  std::string name() const override {
    return "cuBLAS " + version_text() + (is_herk() ? " Cherk" : " Ssyrk");
  }

  void run() override {
    const float alpha = 1;
    const float beta = 0;
    if (is_herk()) {
      return check_lt(cublasCherk(handle_.get(), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_C, call_.n,
                                  call_.k, &alpha, static_cast<const cuComplex*>(call_.in[0]),
                                  call_.k, &beta, static_cast<cuComplex*>(call_.out[0]), call_.n));
    }
    check_lt(cublasSsyrk(handle_.get(), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, call_.n, call_.k,
                         &alpha, static_cast<const float*>(call_.in[0]), call_.k, &beta,
                         static_cast<float*>(call_.out[0]), call_.n));
  }

 private:
  bool is_herk() const { return call_.op == "herk"; }

  Call call_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace
}  // namespace kit

kit::Peer* kit_make_peer(const kit::Call& call) {
  if (call.lower) return new kit::HalfProduct(call);
  return new kit::Product(call);
}
