// The CPU's kernels for quantised factors, in a rare layout and on machines other than this one.
// tests/python/test_weights.py compares this one's with the gguf package.
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using enum DType;

struct Case {
  DType type;
  const char* kernel;
};

// The quick ones have each kind of decoder and of kernel once.
std::vector<Case> cases() {
  if (!full())
    return {{q8_0, "digits_1"}, {q6_k, "digits_1"}, {q4_k, "rounded_32"}, {q5_0, "decode_1"}};
  std::vector<Case> all;
  for (const DType type : {q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k, q6_k, mxfp4}) {
    for (const char* kernel :
         {"decode_1", "decode_8", "digits_1", "rounded_1", "rounded_32", "packed_6x"}) {
      all.push_back({type, kernel});
    }
  }
  return all;
}

// Calls check(signature, name) with the case's candidate, on ragged tiles and two spans of k.
template <class Check>
void with_call(const Context& context, const Case& c, const DeviceInfo& machine, Check check) {
  constexpr Index kM = 3;
  constexpr Index kN = 37;
  constexpr Index kK = 1280;
  SCOPED_TRACE(formatted("{}, {}, {}", machine.target, c.type, c.kernel));
  const std::vector<Layout> layouts{Layout::row_major(f32, {kM, kK}),
                                    {c.type, {kK, kN}, {1, kK}},
                                    Layout::row_major(f32, {kM, kN})};
  const Signature signature = Signature::of_layouts(
      context.family("matmul"), OwnedOp(Matmul{.round_to_i8 = true}).view(), layouts, machine);
  const Analysis analysis(signature, machine);
  for (const Candidate& candidate : analysis.candidates()) {
    if (candidate.name.starts_with(c.kernel)) return check(signature, candidate.name);
  }
  ADD_FAILURE() << "there is no such candidate";
}

TEST(QuantizedKernels, DoNotTakeALoneStepAlongKForABlock) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU packs whole blocks";
  const Layout blocks_across_batches{q8_0, {32, 1, 3}, {1, 0, 32}};
  expect_every_kernel_right({Matmul{},
                             {Layout::row_major(f32, {32, 5, 1}), blocks_across_batches,
                              Layout::row_major(f32, {32, 5, 3})}});
}

// Clang splits vectors that are too wide, so this machine can run another's tiles.
TEST(QuantizedKernels, AreRightWithOtherVectorWidths) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU has a vector width";
  Context context(Config{});
  Target narrow = context.backend(cpu());
  if (narrow.info.family == "x86-64") narrow.info = describe_architecture("x86-64-v2");
  Target wide = context.backend(cpu());
  wide.info.cpu.vector_bytes = 64;
  wide.info.cpu.vector_registers = 32;
  for (const Target& target : {narrow, wide}) {
    for (const Case& c : cases()) {
      with_call(context, c, target.info, [&](const Signature& signature, const std::string& name) {
        EXPECT_EQ(test_call(context, signature, target, std::vector{name}, 1).at(0).failure, "");
      });
    }
  }
}

TEST(QuantizedKernels, CompileForEachKindOfByteDot) {
  if (device() != cpu()) GTEST_SKIP() << "they are the CPU's";
  Context context(Config{});
  for (const std::string_view target : {"x86-64-v3,+avxvnni", "x86-64-v4", "x86-64-v4,+avx512vnni",
                                        "aarch64", "aarch64,+dotprod"}) {
    DeviceInfo machine = describe_architecture(target.substr(0, target.find(',')));
    machine.target = target;
    for (const Case& c : cases()) {
      with_call(context, c, machine, [&](const Signature& signature, const std::string& name) {
        EXPECT_NO_THROW(
            plan_checked(context, signature, Target(machine), {.pinned = name}, Goal::compile));
      });
      if (!full()) break;
    }
  }
}

}  // namespace
}  // namespace accy::test
