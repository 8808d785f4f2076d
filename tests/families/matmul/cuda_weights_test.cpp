// CUDA's kernels for weights of another type: their edges, their rounding, when they are chosen,
// and what gpusim counts of their traffic.
#include <bit>
#include <limits>

#include "jit/backend.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/gpusim/gpusim.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test::weights {
namespace {

using enum DType;

Context& context() {
  static auto* const shared = new Context(Config{});
  return *shared;
}

// x @ w.T, whose w is at an address that only `alignment` divides.
struct Layer {
  DType x;
  DType w;
  Index m;
  Index n;
  Index k;
  int alignment = 16;

  Signature signature(const DeviceInfo& device) const {
    const Layout layouts[] = {Layout::row_major(x, {m, k}),
                              {w, {k, n}, {Index{1}, k}},
                              Layout::row_major(is_floating(x) ? f32 : i32, {m, n})};
    Signature call = Signature::of_layouts(context().family("matmul"), OwnedOp(Matmul{}).view(),
                                           layouts, device);
    call.operands[1].alignment = alignment;
    return call;
  }

  // Returns the counts of the last launch.
  GpusimCounters expect_right(const std::string& kernel) const {
    const Target target = context().backend(cuda(0));
    EXPECT_EQ(test_call(context(), signature(target.info), target, {kernel}, 1).at(0).failure, "");
    GpusimCounters counters{};
    gpusimLastCounters(&counters);
    return counters;
  }

  std::string choice(std::string_view architecture) const {
    const DeviceInfo device = describe_architecture(architecture);
    const Signature call = signature(device);
    return Analysis(call, device).predicted_best().name;
  }
};

// gpusim has no cache, so it counts a once for each tile of columns, though memory sends it once.
TEST(CudaWeights, FewRowsMoveLittleMoreThanTheOperands) {
  const std::pair<Layer, const char*> cases[] = {
      {{f32, q4_0, 1, 512, 1024}, "weights_1x128"},
      {{f32, q4_0, 1, 256, 576, 2}, "weights_1x128"},
      {{f32, q6_k, 4, 256, 1024, 2}, "weights_4x128"},
      {{f32, f16, 16, 128, 1000}, "weights_16x128"},
      {{f32, mxfp4, 16, 128, 1024, 1}, "weights_16x128"},
      {{f16, q4_k, 16, 256, 1024}, "weights_mma_16x128"},
      {{bf16, q8_0, 9, 128, 1056, 2}, "weights_mma_16x128"}};
  for (const auto& [layer, kernel] : cases) {
    const auto [x, w, m, n, k, alignment] = layer;
    SCOPED_TRACE(formatted("{} rows of {} by {}", m, x, w));
    const GpusimCounters counters = layer.expect_right(kernel);
    const Index a_bytes = bytes_of(x, m * k);
    const auto operands = double(a_bytes + bytes_of(w, n * k) + bytes_of(f32, m * n));
    // For one row the bound holds even with a's repeats.
    const Index repeats = m == 1 ? 0 : Index(counters.blocks) - 1;
    const auto accessed = double(counters.global_bytes_read + counters.global_bytes_written);
    const double moved = accessed - double(repeats * a_bytes);
    EXPECT_GE(moved, operands);
    EXPECT_LE(moved, 1.1 * operands);
    EXPECT_LE(double(32 * counters.global_sectors), 1.05 * accessed) << "sectors are half used";
  }
}

TEST(CudaWeights, AreRightOnBothSidesOfTilesAndStages) {
  for (const Index k : {32, 224, 256, 288, 800}) {
    SCOPED_TRACE(k);
    Layer{f32, q4_0, 1, 129, k, 2}.expect_right("weights_1x128");
    Layer{f16, q5_1, 65, 17, k, 2}.expect_right("weights_mma_64x128");
  }
  for (const Index k : {3, 31, 33, 65, 129}) {
    Layer{f32, bf16, 3, 5, k, 2}.expect_right("weights_4x128");
  }
  Layer{f32, q4_0, 1, 3, 8192 + 544, 2}.expect_right("weights_1x128");  // in chains
  Layer{bf16, q5_k, 17, 65, 512, 1}.expect_right("tiled_64x64x16");
}

TEST(CudaWeights, AreRightInEveryFormat) {
  if (!full()) GTEST_SKIP() << "set ACCY_TEST_FULL=1";
  for (const DType w : kAllTypes) {
    if (!is_quantized(w) && w != i8 && w != u8) continue;
    for (const int alignment : {1, 16}) {
      SCOPED_TRACE(formatted("{} at {}", w, alignment));
      Layer{f32, w, 3, 20, 768, alignment}.expect_right("weights_4x128");
      Layer{f16, w, 9, 20, 768, alignment}.expect_right("weights_mma_16x128");
      Layer{bf16, w, 20, 40, 768, alignment}.expect_right("weights_mma_64x128");
    }
  }
}

TEST(CudaWeights, BytesOfEitherSignMeetOnTensorCores) {
  EXPECT_GT((Layer{u8, i8, 40, 40, 80}.expect_right("mma_64x64_k4_s4").tensor_multiplies), 0);
  EXPECT_GT((Layer{i8, u8, 40, 40, 80}.expect_right("mma_64x64_k4_s4").tensor_multiplies), 0);
}

// One row of 32 activations, all `x`, by one block of q4_1 whose weights are all 15 * d + m.
template <class Half>
float product_on_tensor_cores(double x, double d, double m) {
  std::vector<accy::f16> block(10, std::bit_cast<accy::f16>(std::uint16_t{0xffff}));
  block[0] = accy::f16(d);
  block[1] = accy::f16(m);
  const Array<accy::f16> w(block);
  const auto c = Array<float>::filled({1, 1}, 0);
  run(Matmul{},
      {Array<Half>::filled({1, 32}, Half(x)),
       view(static_cast<void*>(w.data()), q4_1, {32, 1}, {1, 32}, device()), c},
      {.kernel = "weights_mma_16x128"});
  return c.values()[0];
}

TEST(CudaWeights, AreNeitherRoundedNorOverflowedByTensorCores) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_EQ(product_on_tensor_cores<accy::f16>(0x1p-5, 60000, 0), 900000);
  EXPECT_EQ(product_on_tensor_cores<accy::f16>(kInfinity, 1, -2), kInfinity);
  EXPECT_EQ(product_on_tensor_cores<accy::bf16>(1, 2047, 1), 32 * (15 * 2047 + 1));
  EXPECT_EQ(product_on_tensor_cores<accy::bf16>(0x1p126, 0x1p-20, 0), 15 * 0x1p111F);
}

TEST(CudaWeights, AreChosenUntuned) {
  using testing::StartsWith;
  for (const std::string_view gpu : {"sm_75", "sm_80", "sm_89", "sm_90", "sm_120"}) {
    for (const DType w : {q4_0, q6_k, q8_0}) {
      SCOPED_TRACE(formatted("{} on {}", w, gpu));
      for (const Index m : {1, 4, 16}) {
        EXPECT_THAT((Layer{f32, w, m, 4096, 4096}.choice(gpu)), StartsWith("weights_"));
      }
      EXPECT_THAT((Layer{f16, w, 16, 4096, 4096}.choice(gpu)), StartsWith("weights_mma_16x"));
      EXPECT_THAT((Layer{f16, w, 512, 4096, 4096}.choice(gpu)), StartsWith("weights_mma_64x"));
    }
  }
}

}  // namespace
}  // namespace accy::test::weights
