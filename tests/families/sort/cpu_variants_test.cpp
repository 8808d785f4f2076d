// The CPU's kernels as other machines, and inputs that no test could find, would run them.
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/selftest.hpp"
#include "runtime/tuning/trial.hpp"
#include "tests/families/sort/calls.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy::sort {
namespace {

class CpuVariants : public testing::Test {
 protected:
  void SetUp() override {
    if (test::device() != cpu()) GTEST_SKIP() << "for the CPU's candidates";
  }

  Signature signature_of(const RowsCall& call) {
    const OwnedOp op = call.op();
    return Signature::of_layouts(context_.family(op.view().name), op.view(), call.layouts(),
                                 target_.info);
  }

  void expect_right(const RowsCall& call, const std::string& kernel) {
    for (const Verdict& verdict : test_call(context_, signature_of(call), target_, {kernel}, 1)) {
      EXPECT_EQ(verdict.failure, "") << kernel;
    }
  }

  Context context_{Config{}};
  Target target_{context_.backend(cpu())};
};

// Clang splits or widens vectors that the machine lacks, so any width runs anywhere.
TEST_F(CpuVariants, EveryVectorWidthSorts) {
  std::vector<RowsCall> calls{{.form = Form::keys, .key = DType::f32}};
  if (test::full()) {
    calls.push_back({.form = Form::keys, .key = DType::i64});
    calls.push_back({.form = Form::indices, .key = DType::f16});
    calls.push_back({.form = Form::values, .key = DType::f32});
  }
  const DeviceInfo native = target_.info;
  for (const int vector_bytes : {16, 32, 64}) {
    SCOPED_TRACE(vector_bytes);
    target_.info = test::with_vector_bytes(native, vector_bytes);
    for (RowsCall call : calls) {
      call.rows = 19;
      for (const Index length : {3, 7, 15, 17, 31, 33, 65, 129, 256, 257, 20'000}) {
        call.length = length;
        expect_right(call, "quick");
        if (length <= 8) expect_right(call, "lanes_8");
        if (length <= 32 && test::full()) expect_right(call, "lanes_32");
      }
    }
  }
}

TEST_F(CpuVariants, CompileForEveryInstructionSet) {
  const RowsCall call{.form = test::full() ? Form::values : Form::keys, .rows = 100, .length = 8};
  test::expect_compiles_everywhere({call.op(), call.layouts()}, test::full() ? "" : "quick");
}

TEST_F(CpuVariants, ManyThreadsShareARow) {
  for (const int units : {7, 200}) {
    SCOPED_TRACE(units);
    target_.info.units = units;
    const Index length = units == 7 ? 100'001 : 600'001;
    expect_right({.form = Form::keys, .length = length}, "quick");
    expect_right({.form = Form::keys, .key = DType::u8, .length = length}, "count");
    expect_right({.form = Form::values, .key = DType::i64, .length = length}, "quick");
    expect_right({.form = Form::indices, .key = DType::f16, .length = length}, "radix");
  }
}

TEST_F(CpuVariants, HeapsortTakesOverAtTheDepthLimit) {
  const Signature signature = signature_of({.length = 20'000});
  const Trial trial(signature, target_, 1);
  // The limit is met in place, and then in the buffer and at home.
  for (const Index limit : {0, 1, 4, 5}) {
    PlannedCall planned = plan_call(context_, signature, target_.info, {.pinned = "quick"});
    auto& launch = std::get<Launch>(planned.program.steps.back());
    ASSERT_THAT(launch.source.text, testing::HasSubstr("Index depth_limit;\n};"));
    launch.arguments.back() = limit;
    check_and_load(context_, planned, target_, Goal::load);
    const Executable executable(planned, target_);
    EXPECT_EQ(trial.difference(trial.reference(), trial.run(executable)), "") << limit;
  }
}

}  // namespace
}  // namespace accy::sort
