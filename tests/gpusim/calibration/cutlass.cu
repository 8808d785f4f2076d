// CUTLASS's matrix products for the architecture GPUSIM_TARGET, against a plain loop. The inputs
// are small integers, so every order of summation gives the same result.
#include <cutlass/gemm/device/gemm.h>

#include <random>

#if GPUSIM_TARGET == 90
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
// The adapter needs the kernels above.
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#endif

#include "tests/gpusim/calibration/calibration.cuh"

namespace {

using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using cutlass::gemm::GemmShape;

// No size is a multiple of a tile.
constexpr int kM = 208;
constexpr int kN = 144;
constexpr int kK = 336;

template <class In, class Out, class LayoutA, class LayoutB>
struct Problem {
  Problem() {
    std::mt19937 random(1);
    std::vector<In> left(kM * kK);
    std::vector<In> right(kK * kN);
    for (In& x : left) x = In(static_cast<int>(random() % 5) - 2);
    for (In& x : right) x = In(static_cast<int>(random() % 5) - 2);
    for (int at = 0; at < kM * kN; ++at) {
      float sum = 0;
      for (int k = 0; k < kK; ++k) {
        sum += float(left[a_layout({at / kN, k})]) * float(right[b_layout({k, at % kN})]);
      }
      want.push_back(Out(sum));
    }
    a = upload(left);
    b = upload(right);
  }

  LayoutA a_layout = LayoutA::packed({kM, kK});
  LayoutB b_layout = LayoutB::packed({kK, kN});
  In* a;
  In* b;
  Out* c = device_array<Out>(kM * kN);
  std::vector<Out> want;
};

template <class Arch, class In, class Out, class LayoutA, class LayoutB, class Mma, int kTileK>
void warp_gemm(const char* what) {
  using Gemm =
      cutlass::gemm::device::Gemm<In, LayoutA, In, LayoutB, Out, Rows, Out,
                                  cutlass::arch::OpClassTensorOp, Arch, GemmShape<64, 64, kTileK>,
                                  GemmShape<32, 32, kTileK>, Mma>;
  const Problem<In, Out, LayoutA, LayoutB> p;
  Gemm()({{kM, kN, kK}, {p.a, p.a_layout}, {p.b, p.b_layout}, {p.c, kN}, {p.c, kN}});
  expect_equal(what, p.c, p.want);
}

#if GPUSIM_TARGET == 90
template <int kTileN, class LayoutA, class LayoutB, class Schedule, class EpilogueSchedule>
void warpgroup_gemm(const char* what) {
  using namespace cutlass;
  using Tile = cute::Shape<cute::_128, cute::Int<kTileN>, cute::_64>;
  using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
  using Epilogue = typename epilogue::collective::CollectiveBuilder<
      arch::Sm90, arch::OpClassTensorOp, Tile, Cluster, epilogue::collective::EpilogueTileAuto,
      float, float, void, Rows, 8, half_t, Rows, 8, EpilogueSchedule>::CollectiveOp;
  using Mainloop = typename gemm::collective::CollectiveBuilder<
      arch::Sm90, arch::OpClassTensorOp, half_t, LayoutA, 8, half_t, LayoutB, 8, float, Tile,
      Cluster, gemm::collective::StageCount<3>, Schedule>::CollectiveOp;
  using Kernel = gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>;
  const Problem<half_t, half_t, LayoutA, LayoutB> p;
  typename Kernel::Arguments arguments{};
  arguments.problem_shape = {kM, kN, kK};
  arguments.mainloop.ptr_A = p.a;
  arguments.mainloop.ptr_B = p.b;
  cute::get<std::is_same_v<LayoutA, Rows> ? 0 : 1>(arguments.mainloop.dA) = p.a_layout.stride(0);
  cute::get<std::is_same_v<LayoutB, Rows> ? 1 : 0>(arguments.mainloop.dB) = p.b_layout.stride(0);
  arguments.epilogue.ptr_D = p.c;
  cute::get<0>(arguments.epilogue.dD) = kN;
  arguments.hw_info.sm_count = 2;  // so that each block of a persistent kernel takes several tiles
  gemm::device::GemmUniversalAdapter<Kernel>().run(arguments);
  expect_equal(what, p.c, p.want);
}
#endif

}  // namespace

int main() {
  using namespace cutlass;
#if GPUSIM_TARGET == 75
  warp_gemm<arch::Sm75, half_t, float, Rows, Rows, GemmShape<16, 8, 8>, 32>("CUTLASS sm_75 f16");
  warp_gemm<arch::Sm75, int8_t, int, Rows, Columns, GemmShape<8, 8, 16>, 64>("CUTLASS sm_75 s8");
#elif GPUSIM_TARGET == 80
  using Sm80 = arch::Sm80;
  warp_gemm<Sm80, half_t, float, Rows, Columns, GemmShape<16, 8, 16>, 32>("CUTLASS sm_80 f16");
  warp_gemm<Sm80, bfloat16_t, float, Columns, Rows, GemmShape<16, 8, 16>, 32>("CUTLASS sm_80 bf16");
  warp_gemm<Sm80, float, float, Rows, Rows, GemmShape<16, 8, 8>, 16>("CUTLASS sm_80 tf32");
  warp_gemm<Sm80, int8_t, int, Rows, Columns, GemmShape<16, 8, 32>, 64>("CUTLASS sm_80 s8");
  warp_gemm<Sm80, double, double, Columns, Rows, GemmShape<8, 8, 4>, 16>("CUTLASS sm_80 f64");
#else
  // Rows of 24 halves fit no swizzle.
  warpgroup_gemm<24, Rows, Rows, gemm::KernelTmaWarpSpecialized, epilogue::NoSmemWarpSpecialized>(
      "CUTLASS sm_90a, producer and consumer warps, unswizzled B");
  warpgroup_gemm<64, Columns, Columns, gemm::KernelTmaWarpSpecializedCooperative,
                 epilogue::TmaWarpSpecializedCooperative>(
      "CUTLASS sm_90a, persistent with TMA store");
#endif
  return failures;
}
