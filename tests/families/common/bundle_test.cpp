// A bundle serves every size. Nothing is compiled here: the loader picks among the kernels that
// packing has listed, and the model prices them. The benchmark's group `bundle` times the same.
#include "support/file.hpp"
#include "tests/harness/harness.hpp"
#include "tools/bench/planning/dry_bundle.hpp"

namespace accy::test {
namespace {

// What a warm call takes beside its kernels.
constexpr double kCallNs = 100;

const std::vector<CallArguments>& lines() {
  static const std::vector<CallArguments> all =
      bench::calls_of(read_file(ACCY_SOURCE_DIR "/tools/bench/planning/bundle.txt", 1 << 20));
  return all;
}

// As a share of the speed with a compiler.
double predicted_speed(const PlannedCall& planned) {
  const auto best_of = [](const PlannedCall& call) {
    return Analysis(*call.signature, call.device).predicted_best().predicted_ns;
  };
  double lost_ns = 0;
  for_each_call(planned, [&](const PlannedCall& each) {
    if (each.missing) lost_ns += each.candidate().predicted_ns - best_of(each);
  });
  const double best_ns = best_of(planned) + kCallNs;
  return best_ns / (best_ns + lost_ns);
}

bool fell_to_last_resort(const PlannedCall& call) {
  return call.missing && call.choice.kernel != call.missing->choice.kernel &&
         call.choice.kernel == call.analysis->candidates().back().name;
}

// The bundle is made for `line`, and is called with the outline of `later`. That many calls may run
// at under half speed.
void expect_every_size_served(const CallArguments& line, const CallArguments& later,
                              const DeviceInfo& device, std::size_t most_slow = 0) {
  const Outline outline(signature_of(later, device));
  const std::string recorded = workload_line(signature_of(line, device), device, {});
  SCOPED_TRACE(formatted("{} for {}", recorded, device.target));
  bench::DryBundle bundle(line, Target(device));
  // With --gtest_output=json, this shows what a family builds into its kernels.
  testing::Test::RecordProperty(recorded, joined(bundle.kernels(), "\n"));
  Random random(7);
  double sum = 0;
  double least = 1;
  int served = 0;
  std::vector<std::string> slow;
  for (int draw = 0; draw < (full() ? 5000 : 300); ++draw) {
    const Index most_elements = Index{1} << random.pick({12, 20, 20, 28});
    const Signature call = bench::call_at_random(outline, device, random, most_elements, 0.02);
    const std::string text = workload_line(call, device, {});
    try {
      const PlannedCall planned =
          bundle.plan(call, device, {.pinned = line.kernel, .deterministic = line.deterministic});
      if (!planned.analysis) continue;
      const double speed = line.deterministic ? 1 : predicted_speed(planned);
      EXPECT_FALSE(any_call(planned, fell_to_last_resort)) << text;
      if (speed < 0.5) {
        slow.push_back(formatted("{} runs {} at {:.2f}", text, planned.choice.kernel, speed));
      }
      sum += speed;
      least = std::min(least, speed);
      ++served;
    } catch (const Error& error) {
      EXPECT_NE(error.code(), ErrorCode::missing_kernel) << text;
    }
  }
  ASSERT_GT(served, 100);
  EXPECT_LE(slow.size(), most_slow) << joined(slow, "\n");
  EXPECT_GE(sum / served, 0.85);
  std::puts(formatted("{:4} kernels, mean {:.2f}, least {:.2f}: {}", bundle.kernels().size(),
                      sum / served, least, recorded)
                .c_str());
}

DeviceInfo architecture() {
  return describe_architecture(device() == cpu() ? "x86-64-v3" : "sm_90");
}

// As PyTorch exports one row, and as NumPy describes none.
TEST(BundleOfASmallCall, ServesRowMajorTensorsWhateverItsStridesSay) {
  const auto call = [](std::string_view line) { return parse_call(split_words(line)); };
  for (const char* line : {"scan f32:1x64@1,1 --out f32:1x64@1,1", "scan f32:0x64@0,0"}) {
    expect_every_size_served(call(line), call("scan f32:16x64"), architecture());
  }
}

using Bundles = testing::TestWithParam<const Family*>;

TEST_P(Bundles, ServeEverySizeAndAlignment) {
  int found = 0;
  for (const CallArguments& line : lines()) {
    if (line.family != GetParam()) continue;
    expect_every_size_served(line, line, architecture());
    ++found;
  }
  EXPECT_GT(found, 0) << "bundle.txt has no line for this op";
}

TEST_P(Bundles, ServeThoseOfRandomCallsToo) {
  if (!full()) GTEST_SKIP() << "only with ACCY_TEST_FULL";
  const DeviceInfo device = architecture();
  Random random(11);
  for (int trial = 0; trial < 4; ++trial) {
    const Sample sample = GetParam()->sample(device, random);
    const Signature call =
        Signature::of_layouts(*GetParam(), sample.op.view(), sample.layouts, device);
    const CallArguments line =
        parse_call(split_words(workload_line(call, device, {.deterministic = trial == 0})));
    // Packing can overlook a kernel that wins only in a narrow band of sizes.
    expect_every_size_served(line, line, device, 5);
  }
}

// All else rests on this: the outline knows which sizes go together, and keeps the rest.
TEST_P(Bundles, AnOutlineGivesBackItsOwnCall) {
  const DeviceInfo device = architecture();
  Random random(5);
  for (int trial = 0; trial < 100; ++trial) {
    const Sample sample = GetParam()->sample(device, random);
    const Outline outline(
        Signature::of_layouts(*GetParam(), sample.op.view(), sample.layouts, device));
    const std::optional<Signature> again = outline.at(outline.extents(), device);
    ASSERT_TRUE(again.has_value()) << to_string(outline.call);
    for (std::size_t t = 0; t < sample.layouts.size(); ++t) {
      EXPECT_EQ(again.value().operands[t].shape, sample.layouts[t].shape)
          << to_string(outline.call);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Bundles, testing::ValuesIn(builtin_families()), [](const auto& test) {
  return replaced(std::string(test.param->info().name), "-", "_");
});

}  // namespace
}  // namespace accy::test
