// The CPU's kernels at their edges, and as other machines would run them.
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

class SyrkOnCpu : public testing::Test {
 protected:
  void SetUp() override {
    if (device() != cpu()) GTEST_SKIP() << "for the CPU's candidates";
  }

  Signature signature_of(const Syrk& op, Index n, Index k, Index batch = 1) {
    const Layout layouts[] = {
        Layout::row_major(DType::f32, op.trans ? Dims{batch, k, n} : Dims{batch, n, k}),
        Layout::row_major(DType::f32, {batch, n, n})};
    return Signature::of_layouts(context_.family("syrk"), OwnedOp(op).view(), layouts,
                                 target_.info);
  }

  void expect_right(const Syrk& op, Index n, Index k, const std::vector<std::string>& kernels) {
    for (const Verdict& verdict :
         test_call(context_, signature_of(op, n, k), target_, kernels, 1)) {
      EXPECT_EQ(verdict.failure, "") << verdict.kernel;
    }
  }

  std::string triangular() const {
    return target_.info.cpu.vector_registers >= 32 ? "triangular_6x4" : "triangular_6x2";
  }

  Context context_{Config{}};
  Target target_{context_.backend(cpu())};
};

const Syrk kForms[] = {
    {.uplo = Uplo::lower}, {.uplo = Uplo::upper, .trans = true, .beta = 2}, {.uplo = Uplo::full}};

TEST_F(SyrkOnCpu, IsRightWhereverTheDiagonalCutsATile) {
  for (const Syrk& op : kForms) {
    for (Index n = 2; n <= 67; ++n) expect_right(op, n, 19, {triangular(), "gram"});
  }
}

TEST_F(SyrkOnCpu, IsRightAcrossStepsOfKAndStrips) {
  for (const Syrk& op : kForms) {
    for (const Index k : {512, 513, 1031}) expect_right(op, 13, k, {"gram"});
    expect_right(op, 128, 800, {"gram"});
    expect_right(op, 270, 520, {triangular()});
  }
}

TEST_F(SyrkOnCpu, IsRightAcrossBlocks) {
  target_.info.units = 7;
  for (const Syrk& op : kForms) expect_right(op, 301, 40, {triangular()});
}

// Clang splits vectors that are too wide, so this machine can run another's tiles.
TEST_F(SyrkOnCpu, IsRightWithOtherVectorWidths) {
  for (const int vector_bytes : {16, 64}) {
    target_.info.cpu.vector_bytes = vector_bytes;
    target_.info.cpu.vector_registers = 32;
    for (const Syrk& op : std::span(kForms).first(full() ? 3 : 1)) {
      expect_right(op, 101, 37, {triangular(), "gram"});
    }
  }
}

TEST_F(SyrkOnCpu, ModelsChooseByShape) {
  target_.info = describe_architecture("x86-64-v3");
  const auto choice = [&](Index n, Index k, Index batch) {
    const Signature signature = signature_of({}, n, k, batch);
    return Analysis(signature, target_.info).predicted_best().name;
  };
  EXPECT_EQ(choice(32, 256, 1024), "gram");
  EXPECT_EQ(choice(32, 1 << 20, 1), "gram_split");
  EXPECT_EQ(choice(1024, 1024, 1), "triangular_6x2");
}

// Users' tables hold these. To change one, raise the family's version.
TEST_F(SyrkOnCpu, TuningKeysAreFrozen) {
  const auto key = [&](const Syrk& op, Index n, Index k) {
    const Signature signature = signature_of(op, n, k, 3);
    const ProblemKey found = Analysis(signature, target_.info).problem_key();
    return formatted("{}; {}", found.operation, Dims(found.extents));
  };
  EXPECT_EQ(key(kForms[0], 8, 16),
            "form=square trans=0 uplo=lower a=k b=k c=n acc=f32 out=f32 beta=0; [8, 16, 3]");
  EXPECT_EQ(key(kForms[1], 8, 17),
            "form=wide trans=1 uplo=upper a=m b=n c=n acc=f32 out=f32 beta=any; [8, 17, 3]");
  EXPECT_THAT(key(kForms[2], 17, 8), testing::StartsWith("form=tall trans=0 uplo=full "));
}

}  // namespace
}  // namespace accy::test
