// Products that the device's own BLAS computes: CBLAS on the CPU, cuBLAS on CUDA.
#pragma once

#include <cstdint>
#include <string>

#include "accy/dtype.hpp"
#include "accy/error.hpp"

namespace accy {

// A batch of c = alpha * a @ b + beta * c, where a is m x k, b is k x n, and c is row-major.
// With a half of c, b is the transpose of a.
struct VendorProduct {
  enum class Part { all, lower, upper };
  struct Matrix {
    bool column_major = false;
    int leading = 1;  // elements between rows, or between columns
    std::int64_t batch_stride = 0;
  };
  // The words of a call. The scalars have the accumulator's type; only CUDA has a workspace.
  enum Word { kA, kB, kC, kAlpha, kBeta, kWorkspace, kWords };
  static constexpr std::int64_t kWorkspaceBytes = std::int64_t{32} << 20;

  Part part = Part::all;
  DType input = DType::f32;
  DType output = DType::f32;
  bool tf32 = false;
  int m = 1;
  int n = 1;
  int k = 1;
  int batches = 1;
  Matrix a{};
  Matrix b{};
  Matrix c{};
};

// What DeviceInfo::vendor is for a library that `open` opens.
inline std::string vendor_status(void (*open)()) try {
  open();
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace accy
