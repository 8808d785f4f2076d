// The kernels in their form for any size, which bundles hold. A quick run takes the first candidate
// of each case's kind, and a full one all that fit.
#include "runtime/context.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/selftest.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/text.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

class AnySize : public testing::Test {
 protected:
  AnySize() { general_.info.any_size = true; }

  std::vector<std::string> kernels_for(const Signature& call, std::string_view kind) const {
    const Analysis analysis(call, general_.info);
    std::vector<std::string> names;
    for (const Candidate& candidate : analysis.candidates()) {
      if (candidate.unfit.empty() && !candidate.external &&
          (full() || (names.empty() && candidate.name.starts_with(kind)))) {
        names.push_back(candidate.name);
      }
    }
    EXPECT_FALSE(names.empty()) << kind;
    return names;
  }

  Context context_{Config{}};
  Target usual_{context_.backend(device())};
  Target general_{usual_};
};

TEST_F(AnySize, AgreesWithTheReference) {
  struct Case {
    const char* why;
    const char* line;
    const char* cpu;  // the kind of candidate, or empty
    const char* cuda;
  };
  constexpr Case kCases[] = {
      {"the least k", "matmul f32:9x1 f32:1x37", "outer", "tiled_32x32"},
      {"a k between, and b along k", "matmul f32:9x5 f32:5x37@1,5", "outer", "tiled_32x32"},
      {"the greatest k, and several strips", "matmul f32:3x8 f32:8x1100", "outer", ""},
      {"fewer columns than a tile has", "matmul f32:3x7x20 f32:3x20x17", "direct_6", ""},
      {"two narrow vectors lie on each other", "matmul f32:2x21 f32:21x2", "stream_2", ""},
      {"a lone column with gaps, and one bias",
       "matmul f32:11x40 f32:40x1 f32:1 --epilogue 'x + e0' --out f32:11x1@3,1", "dot_1x8",
       "dot_1"},
      {"a split within a batch", "matmul f32:2x3x2100 f32:2x2100x17", "stream_2x4_", "stream_4_"},
      {"only a has 16-byte accesses", "matmul f16:20x40 f16:40x19", "", "mma_32x32"},
      {"only b has them", "matmul f16:20x37 f16:37x24", "", "mma_32x32"},
      {"accesses of 8 and 4 bytes", "matmul f16:20x36 f16:36x22", "", "mma_32x32"},
      {"tensor maps over one batch axis", "matmul f16:2x130x256 f16:2x256x136", "", "wgmma_64"},
      {"whole runs of weights", "matmul f32:3x64 f16:64x40@1,64", "", "weights_4"},
      {"a batch of halves", "syrk f32:3x9x300", "gram", "gram_tiled_32"},
      {"one result for each query", "matmul-topk f32:5x24 f32:24x70@1,24 --k 1", "fused", ""},
  };
  for (const Case& each : kCases) {
    const std::string_view kind = device() == cpu() ? each.cpu : each.cuda;
    if (kind.empty() && !full()) continue;
    const Signature call = signature_of(parse_call(split_words(each.line)), usual_.info);
    for (const Verdict& verdict : test_call(context_, call, general_, kernels_for(call, kind), 1)) {
      EXPECT_EQ(verdict.failure, "") << verdict.kernel << ": " << each.why;
    }
  }
}

// Deterministic calls count on that. The data round, so another order of additions would show.
TEST_F(AnySize, GivesTheUsualBitsInChainsOrNot) {
  struct Case {
    Index m;
    bool b_along_k;
    const char* cpu;
    const char* cuda;
  };
  constexpr Case kCases[] = {
      {7, false, "packed_8", "tiled_16x64"},
      {7, false, "direct_8", ""},
      {1, false, "stream_1", "stream_1"},
      {1, true, "dot_1x1", "dot_1"},
      {7, true, "dot", ""},
  };
  constexpr Index kColumns = 20;
  Random random(1);
  const auto drawn = [&](Index rows, Index columns) {
    std::vector<float> values(rows * columns);
    for (float& value : values) value = float(random.unit() - 0.5);
    return Array<float>(values, {rows, columns});
  };
  const OwnedOp op = Matmul{};
  for (const Case& each : kCases) {
    const std::string_view kind = device() == cpu() ? each.cpu : each.cuda;
    if (kind.empty() && !full()) continue;
    for (const Index k : {1100, 8300}) {
      const auto a = drawn(each.m, k);
      const auto b = each.b_along_k ? drawn(kColumns, k) : drawn(k, kColumns);
      const auto c = drawn(each.m, kColumns);
      const std::vector<Tensor> tensors{a, each.b_along_k ? b.tensor().transpose(0, 1) : b.tensor(),
                                        c};
      const Signature call =
          Signature::of_tensors(context_.family("matmul"), op.view(), tensors, usual_.info);
      for (const std::string& kernel : kernels_for(call, kind)) {
        const auto result = [&](const Target& target) {
          copy(drawn(each.m, kColumns), c);
          load_checked(context_, call, target, {.pinned = kernel}).run(op.view(), tensors);
          return c.values();
        };
        EXPECT_EQ(result(general_), result(usual_)) << kernel << ", k = " << k;
      }
    }
  }
}

}  // namespace
}  // namespace accy::test
