// Runs one row-major product of CUTLASS's with tiles of TILE_M x TILE_N x TILE_K, so that it can be
// counted: f32 BY_THREAD, or bf16 BY_WARP or BY_WARPGROUP. Arguments: m, n and k.
#include <cutlass/gemm/device/gemm.h>

#include <string>

#ifdef BY_WARPGROUP
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
// The adapter needs the kernels above.
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#endif

#include "tests/gpusim/calibration/calibration.cuh"

namespace {

using namespace cutlass;
using Rows = layout::RowMajor;
using gemm::GemmShape;

#ifdef BY_THREAD
using T = float;
using Gemm = gemm::device::Gemm<T, Rows, T, Rows, T, Rows, float, arch::OpClassSimt, arch::Sm80,
                                GemmShape<TILE_M, TILE_N, TILE_K>,
                                GemmShape<(TILE_N > 128 ? 64 : 32), 64, TILE_K>>;
#elif defined(BY_WARP)
using T = bfloat16_t;
using Gemm =
    gemm::device::Gemm<T, Rows, T, Rows, T, Rows, float, arch::OpClassTensorOp, arch::Sm80,
                       GemmShape<TILE_M, TILE_N, TILE_K>,
                       GemmShape<std::min(TILE_M / 2, 64), std::min(TILE_N / 2, 64), TILE_K>,
                       GemmShape<16, 8, 16>>;
#else
using T = bfloat16_t;
#endif

#ifdef BY_WARPGROUP
void multiply(int m, int n, int k, const T* a, const T* b, T* c) {
  using Tile = cute::Shape<cute::Int<TILE_M>, cute::Int<TILE_N>, cute::Int<TILE_K>>;
  using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
  constexpr bool kTwoGroups = TILE_M >= 128;
  using Epilogue = epilogue::collective::CollectiveBuilder<
      arch::Sm90, arch::OpClassTensorOp, Tile, Cluster, epilogue::collective::EpilogueTileAuto,
      float, float, void, Rows, 8, T, Rows, 8,
      std::conditional_t<kTwoGroups, epilogue::TmaWarpSpecializedCooperative,
                         epilogue::TmaWarpSpecialized>>::CollectiveOp;
  using Mainloop = gemm::collective::CollectiveBuilder<
      arch::Sm90, arch::OpClassTensorOp, T, Rows, 8, T, Rows, 8, float, Tile, Cluster,
      gemm::collective::StageCount<3>,
      std::conditional_t<kTwoGroups, gemm::KernelTmaWarpSpecializedCooperative,
                         gemm::KernelTmaWarpSpecializedPingpong>>::CollectiveOp;
  using Kernel = gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>;
  Kernel::Arguments arguments{};
  arguments.problem_shape = {m, n, k};
  arguments.mainloop.ptr_A = a;
  arguments.mainloop.ptr_B = b;
  cute::get<0>(arguments.mainloop.dA) = k;
  cute::get<1>(arguments.mainloop.dB) = n;
  arguments.epilogue.ptr_D = c;
  cute::get<0>(arguments.epilogue.dD) = n;
  cudaDeviceGetAttribute(&arguments.hw_info.sm_count, cudaDevAttrMultiProcessorCount, 0);
  gemm::device::GemmUniversalAdapter<Kernel>().run(arguments);
}
#else
void multiply(int m, int n, int k, const T* a, const T* b, T* c) {
  Gemm()({{m, n, k}, {a, k}, {b, n}, {c, n}, {c, n}});
}
#endif

}  // namespace

int main(int, char** words) {
  const int m = std::stoi(words[1]);
  const int n = std::stoi(words[2]);
  const int k = std::stoi(words[3]);
  T* c = device_array<T>(m * n);
  multiply(m, n, k, upload(std::vector(m * k, T(1))), upload(std::vector(k * n, T(1))), c);
  expect_equal("CUTLASS", c, std::vector(m * n, T(k)));
  return failures;
}
