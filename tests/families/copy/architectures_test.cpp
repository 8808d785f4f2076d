// Copy and the small families that are built like it, on processors other than this one.
#include <set>

#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy {
namespace {

constexpr std::string_view kSmallFamilies[] = {"copy",    "map",           "reduce",
                                               "gather",  "segment-sum",   "compact",
                                               "scatter", "search-sorted", "run-length-encode"};

// One call that fits each candidate. Unless the test is full, the architectures take turns.
TEST(SmallFamilies, CompileForOtherArchitectures) {
  Context context(Config{});
  int turn = 0;
  for (const char* architecture : {"x86-64-v2", "x86-64-v4", "aarch64", "sm_75"}) {
    const Target target(describe_architecture(architecture));
    int number = turn++;
    for (const std::string_view name : kSmallFamilies) {
      const Family& family = context.family(name);
      Random random(3);
      std::set<std::string> seen;
      // Map has two catalogs, which the first draws meet.
      std::set<std::string> candidates;
      for (int draw = 0; draw < 32 || (draw < 1000 && seen != candidates); ++draw) {
        const Sample sample = family.sample(target.info, random);
        const auto signature =
            Signature::of_layouts(family, sample.op.view(), sample.layouts, target.info);
        const Analysis analysis(signature, target.info);
        for (const Candidate& candidate : analysis.candidates()) candidates.insert(candidate.name);
        for (const Candidate* candidate : analysis.ranked()) {
          if (!seen.insert(candidate->name).second || (!test::full() && ++number % 8 != 0))
            continue;
          EXPECT_NO_THROW(
              plan_checked(context, signature, target, {.pinned = candidate->name}, Goal::compile))
              << architecture << ": " << candidate->name << " for " << to_string(signature);
        }
      }
      EXPECT_EQ(seen, candidates) << architecture << ": " << name;
    }
  }
}

// Clang splits vectors that are too wide, so this machine can run another's.
TEST(SmallFamilies, PassSelftestWithOtherVectorWidths) {
  if (!test::full()) GTEST_SKIP() << "for ACCY_TEST_FULL";
  Context context(Config{});
  for (const int bytes : {16, 64}) {
    Target target = context.backend(cpu());
    target.info.cpu.vector_bytes = bytes;
    for (const std::string_view name : kSmallFamilies) {
      for (const Verdict& verdict : selftest(context, context.family(name), target, {.runs = 3})) {
        EXPECT_EQ(verdict.passed, 3) << name << " " << verdict.kernel << ": " << verdict.failure;
      }
    }
  }
}

struct PinnedCall {
  std::string kernel;
  Sample call;
};

// Calls with a short axis, whose other one ends in part of a vector.
std::vector<PinnedCall> short_calls() {
  using enum DType;
  const auto rows = [](DType dtype, Index length) {
    return Layout::row_major(dtype, {131, length});
  };
  const Layout totals = Layout::row_major(f32, {131});
  return {
      {"outer",
       {Matmul{.beta = 2}, {rows(f32, 3), Layout::row_major(f32, {3, 1045}), rows(f32, 1045)}}},
      {"lanes", {Scan{.exclusive = true, .reverse = true}, {rows(i16, 19), rows(i32, 19)}}},
      {"lanes", {Reduce{.axes = {1}}, {rows(f16, 5), totals}}},
      {"narrow", {Copy{}, {{u8, {131, 3}, {4, 1}}, rows(f64, 3)}}},
      {"band", {Scan{.axis = 0, .exclusive = true}, {rows(i32, 2), rows(u8, 2), rows(i32, 2)}}},
      {"transpose_stream", {Copy{}, {{u16, {131, 600}, {1, 160}}, rows(u16, 600)}}},
      // Large enough to fetch its tiles ahead.
      {"transpose_direct", {Copy{}, {{u64, {131, 8501}, {1, 131}}, rows(u64, 8501)}}},
  };
}

TEST(ShortAxes, AreRightAtOtherVectorWidths) {
  Context context(Config{});
  Target target = context.backend(cpu());
  const DeviceInfo native = target.info;
  for (const int bytes : {16, 64}) {
    target.info = test::with_vector_bytes(native, bytes);
    for (const auto& [kernel, call] : short_calls()) {
      const OpView op = call.op.view();
      const auto signature =
          Signature::of_layouts(context.family(op.name), op, call.layouts, target.info);
      EXPECT_EQ(test_call(context, signature, target, {kernel}, 1).at(0).failure, "")
          << op.name << " by " << kernel << " with vectors of " << bytes << " bytes";
    }
  }
}

TEST(ShortAxes, CompileForEveryInstructionSet) {
  for (const auto& [kernel, call] : short_calls()) {
    // The samples of the other families reach their kernels.
    if (test::full() || kernel == "outer") test::expect_compiles_everywhere(call, kernel);
  }
}

}  // namespace
}  // namespace accy
