#include "jit/cuda/cublas.hpp"

#include "jit/cuda/locate.hpp"
#include "jit/shared_library.hpp"
#include "support/file.hpp"
#include "support/math.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

// cuBLAS's enumerations, so that building needs none of its headers.
constexpr int kCublasPlain = 0;
constexpr int kCublasTransposed = 1;
constexpr int kCublasLower = 0;
constexpr int kCublasUpper = 1;
constexpr int kCublasAnyAlgorithm = -1;
constexpr int kCublasNoNarrowSums = 16;  // CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
constexpr int kCublasComputeF32 = 68;
constexpr int kCublasComputeF64 = 70;
constexpr int kCublasComputeTf32 = 77;

int cuda_data_type(DType dtype) {
  if (dtype == DType::f16) return 2;
  if (dtype == DType::bf16) return 14;
  return dtype == DType::f64 ? 1 : 0;
}

struct Cublas {
  using Syrk = int (*)(void* handle, int uplo, int trans, int n, int k, const void* alpha,
                       std::uint64_t a, int lda, const void* beta, std::uint64_t c, int ldc);

  int (*create)(void** handle);
  int (*set_math_mode)(void* handle, int mode);
  int (*set_stream)(void* handle, CUstream stream);
  int (*set_workspace)(void* handle, std::uint64_t workspace, std::size_t bytes);
  const char* (*status_text)(int status);
  int (*gemm)(void* handle, int trans_a, int trans_b, int m, int n, int k, const void* alpha,
              std::uint64_t a, int a_type, int lda, long long a_stride, std::uint64_t b, int b_type,
              int ldb, long long b_stride, const void* beta, std::uint64_t c, int c_type, int ldc,
              long long c_stride, int batches, int compute_type, int algorithm);
  Syrk syrk_f32;
  Syrk syrk_f64;

  explicit Cublas(const SharedLibrary& library)
      : create(library.require<decltype(create)>("cublasCreate_v2")),
        set_math_mode(library.require<decltype(set_math_mode)>("cublasSetMathMode")),
        set_stream(library.require<decltype(set_stream)>("cublasSetStream_v2")),
        set_workspace(library.require<decltype(set_workspace)>("cublasSetWorkspace_v2")),
        status_text(library.require<decltype(status_text)>("cublasGetStatusString")),
        gemm(library.require<decltype(gemm)>("cublasGemmStridedBatchedEx")),
        syrk_f32(library.require<Syrk>("cublasSsyrk_v2")),
        syrk_f64(library.require<Syrk>("cublasDsyrk_v2")) {}

  void check(int status, std::string_view action) const {
    constexpr int kAllocationFailed = 3;
    if (status == 0) return;
    fail(status == kAllocationFailed ? ErrorCode::out_of_memory : ErrorCode::unavailable,
         "cuBLAS cannot {}: {}", action, status_text(status));
  }
};

// The bare names come first: they find a cuBLAS that the application has loaded.
Cublas find_cublas() {
  std::vector<std::filesystem::path> folders = cublas_folders();
  std::vector<std::string> tried(folders.begin(), folders.end());
  folders.insert(folders.begin(), "");
  const std::vector<std::string> names = cublas_names(driver_library().version / 1000);
  for (const std::string& name : names) {
    for (const std::filesystem::path& folder : folders) {
      try {
        return Cublas(SharedLibrary(path_in(folder, name)));
      } catch (const Error&) {
        continue;
      }
    }
  }
  fail(ErrorCode::unavailable, "a driver for CUDA {} needs {}, and none loads in {}",
       driver_library().text, joined(names, " or "), joined(tried));
}

const Cublas& cublas() {
  static const Cublas kFound = find_cublas();
  return kFound;
}

}  // namespace

void open_cublas() { cublas(); }

void multiply_with_cublas(const StreamScope& scope, const VendorProduct& product,
                          std::span<const std::uint64_t> words) {
  const Cublas& api = cublas();
  Context& context = scope.context();
  // A handle has one stream at a time.
  const std::lock_guard lock(context.cublas_mutex);
  const RelaxedCapture relaxed(scope.api());
  if (context.cublas == nullptr) api.check(api.create(&context.cublas), "start");
  void* const handle = context.cublas;
  api.check(api.set_math_mode(handle, kCublasNoNarrowSums), "keep its sums wide");
  api.check(api.set_stream(handle, scope.stream()), "use the stream");
  api.check(
      api.set_workspace(handle, words[VendorProduct::kWorkspace], VendorProduct::kWorkspaceBytes),
      "use the workspace");

  // cuBLAS is column-major, so it is asked for the transpose: c' = b' @ a'.
  const auto trans = [](bool yes) { return yes ? kCublasTransposed : kCublasPlain; };
  const void* alpha = &words[VendorProduct::kAlpha];
  const void* beta = &words[VendorProduct::kBeta];
  const bool wide = product.input == DType::f64;
  if (product.part == VendorProduct::Part::all) {
    const int input = cuda_data_type(product.input);
    const int narrow_compute = product.tf32 ? kCublasComputeTf32 : kCublasComputeF32;
    return api.check(
        api.gemm(handle, trans(product.b.column_major), trans(product.a.column_major), product.n,
                 product.m, product.k, alpha, words[VendorProduct::kB], input, product.b.leading,
                 product.b.batch_stride, words[VendorProduct::kA], input, product.a.leading,
                 product.a.batch_stride, beta, words[VendorProduct::kC],
                 cuda_data_type(product.output), product.c.leading, product.c.batch_stride,
                 product.batches, wide ? kCublasComputeF64 : narrow_compute, kCublasAnyAlgorithm),
        "multiply");
  }
  const int half = product.part == VendorProduct::Part::lower ? kCublasUpper : kCublasLower;
  for (Index batch = 0; batch < product.batches; ++batch) {
    const Index bytes = batch * static_cast<Index>(size_of(product.input));
    api.check(
        (wide ? api.syrk_f64 : api.syrk_f32)(
            handle, half, trans(!product.a.column_major), product.n, product.k, alpha,
            words[VendorProduct::kA] + bytes * product.a.batch_stride, product.a.leading, beta,
            words[VendorProduct::kC] + bytes * product.c.batch_stride, product.c.leading),
        "multiply");
  }
}

}  // namespace accy::jit_cuda
