// Copy and the small families that are built like it, on processors other than this one.
#include <set>

#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"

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

}  // namespace
}  // namespace accy
