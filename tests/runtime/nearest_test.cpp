#include "runtime/tables/nearest.hpp"

#include "jit/cpu/architecture.hpp"
#include "runtime/dispatch/prepared.hpp"
#include "runtime/plan/other_sizes.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/text.hpp"
#include "support/file.hpp"
#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST(NearestIndex, FindsWhatALinearSearchDoes) {
  Random random(5);
  const auto random_key = [&] {
    TuningKey key{.operation = random.bits() % 2};
    for (Index count = random.between(2, 3); count > 0; --count) {
      key.extents.push_back(random.chance(0.02) ? ~0ULL : random.between(0, 12));
    }
    return key;
  };
  Table table;
  while (table.size() < 1000) table[random_key()] = {};
  std::size_t found_in_all = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const TuningKey key = random_key();
    const std::vector<double> weights{random.pick({0.0, 0.5, 1.0, 2.0})};
    std::vector<TuningKey> expected;
    for (const auto& [other, record] : table) {
      if (other.operation != key.operation || other.extents.size() != key.extents.size()) continue;
      double distance = 0;
      for (std::size_t i = 0; i < key.extents.size(); ++i) {
        const double ratio =
            std::max(1.0, double(other.extents[i])) / std::max(1.0, double(key.extents[i]));
        distance += (i == 0 ? weights[0] : 1) * std::abs(std::log2(ratio));
      }
      if (distance < 1.000001) expected.push_back(other);
    }
    std::vector<TuningKey> found;
    for_each_near(table, key, weights,
                  [&](const auto& row, double) { found.push_back(row.first); });
    EXPECT_TRUE(found == expected) << "trial " << trial;
    found_in_all += found.size();
  }
  EXPECT_GT(found_in_all, 500);
}

class Nearest : public ScriptedTest {
 protected:
  // So close to a_default's that a row which doubles the runner-up's speed always outweighs them.
  Nearest() { kernels["b_rival"].predicted_ns = kernels["z_general"].predicted_ns = 1200; }

  void use_threads(int threads, std::string_view model = "Chip") {
    info = jit_cpu::typical_processor("x86-64-v3", model, threads);
  }

  std::string at(int length) {
    last = run_ones(*start(), {}, length);
    return formatted("{} by {}", last.kernel, to_string(last.selected_by));
  }

  Choice last;
};

TEST_F(Nearest, TheNearestRowOfAnyTableDecidesUpToAFactorOfTwo) {
  config.tables = {table_naming("b_rival", 100), table_naming("z_general", 160)};
  EXPECT_EQ(at(49), "a_default by model");
  EXPECT_THAT(last.reasons,
              testing::ElementsAre("nothing is pinned", HasSubstr("no current result"),
                                   HasSubstr("no table"), HasSubstr("no row is within"),
                                   HasSubstr("the model")));
  EXPECT_EQ(at(50), "b_rival by nearest");
  EXPECT_EQ(at(126), "b_rival by nearest");
  EXPECT_EQ(at(127), "z_general by nearest");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("table2.aqt\" for [160], at distance 0.33")));
  EXPECT_EQ(at(160), "z_general by table");
}

// The model is off by 4 * 2 at the row, and (1.03 * 4)^(1 + distance) passes 8 at a length of
// 138.4.
TEST_F(Nearest, TheModelsErrorAtARowFadesWithTheDistance) {
  kernels["b_rival"].predicted_ns = 4000;
  config.tables = {table_naming("b_rival", 100)};
  EXPECT_EQ(at(138), "b_rival by nearest");
  EXPECT_THAT(last.reasons,
              Contains("it is taken: the model prefers a_default here by 4.00x, which at that "
                       "distance takes an error of 7.95x; the row shows 8.00x"));
  EXPECT_EQ(at(139), "a_default by model");
  EXPECT_THAT(last.reasons,
              Contains(testing::AllOf(HasSubstr("it is passed over"), HasSubstr("of 8.07x"))));

  // An error of the row's sizes alone does not carry.
  kernels["b_rival"].predict = [](Index length, int) { return length <= 100 ? 40000 : 4000; };
  EXPECT_EQ(at(139), "a_default by model");
}

TEST_F(Nearest, ARowSaysNothingAgainstAStepThatTheModelSees) {
  config.tables = {table_naming("b_rival", 100)};
  kernels["b_rival"].predict = [](Index length, int) { return length <= 100 ? 900 : 1010; };
  EXPECT_EQ(at(99), "b_rival by nearest");
  EXPECT_THAT(last.reasons, Contains("it is taken: the model agrees"));
  EXPECT_EQ(at(101), "a_default by model");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("too prefers b_rival there, but a_default here")));

  // Here the step is larger than the error of 2.2.
  kernels["b_rival"].predict = [](Index length, int) { return length <= 100 ? 1100 : 2300; };
  EXPECT_EQ(at(99), "b_rival by nearest");
  EXPECT_EQ(at(100), "b_rival by table");
  EXPECT_EQ(at(101), "a_default by model");
}

TEST_F(Nearest, AResultIsWeighedLikeARowAndStillSparesATuning) {
  kernels["b_rival"].times_ns = {500};
  kernels["b_rival"].predict = [](Index length, int) { return length <= 100 ? 1100 : 2300; };
  config.tune = Tune::blocking;
  EXPECT_EQ(at(100), "b_rival by tuned");
  EXPECT_EQ(at(99), "b_rival by nearest");
  EXPECT_EQ(at(101), "a_default by model");
}

TEST_F(Nearest, ARowSaysNothingAgainstAKernelThatDoesNotFitItsSizes) {
  config.tables = {table_naming("b_rival", 100)};
  kernels["a_default"].shortest = 101;
  EXPECT_EQ(at(101), "a_default by model");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("a_default does not fit its sizes")));
}

TEST_F(Nearest, ARowOfWhichTheModelKnowsNothingCountsLittle) {
  config.tables = {table_naming("b_rival", 100)};
  kernels["b_rival"] = {.predicted_ns = 1400, .shortest = 101};
  EXPECT_EQ(at(101), "b_rival by nearest");
  kernels["b_rival"].predicted_ns = 1600;
  EXPECT_EQ(at(101), "a_default by model");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("cannot be asked")));
}

TEST_F(Nearest, RowsOfOtherThreadCountsServeWhereThisCountHasNone) {
  use_threads(1);
  config.tables = {table_naming("b_rival", 100)};
  use_threads(64);
  config.tables.push_back(table_naming("z_general", 100));
  use_threads(2);
  EXPECT_EQ(at(100), "b_rival by nearest");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("for [100] on 1 thread, at distance 0.25")));
  EXPECT_EQ(at(120), "b_rival by nearest");
  EXPECT_EQ(at(201), "a_default by model");
  use_threads(48);
  EXPECT_EQ(at(100), "z_general by nearest");
  config.tables.push_back(table_naming("a_default", 190));
  EXPECT_EQ(at(100), "a_default by nearest");
  use_threads(2, "Another chip");
  EXPECT_EQ(at(100), "a_default by model");
}

TEST_F(Nearest, TheModelIsAskedAboutARowWithTheRowsThreads) {
  use_threads(1);
  config.tables = {table_naming("b_rival", 100)};
  kernels["a_default"].predict = [](Index, int threads) { return 2000.0 / threads; };
  use_threads(2);
  EXPECT_EQ(at(100), "a_default by model");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("too prefers b_rival there")));
}

TEST_F(Nearest, ResultsAndShippedTablesOfOtherThreadCountsServeButSpareNoTuning) {
  kernels["b_rival"].times_ns = {500};
  use_threads(4);
  std::filesystem::rename(table_naming("z_general"),
                          folder.path() / formatted("{:016x}.aqt", device_fingerprint(info)));
  config.tune = Tune::blocking;
  EXPECT_EQ(at(100), "b_rival by tuned");
  use_threads(2);
  config.tune = Tune::off;
  EXPECT_EQ(at(8), "z_general by nearest");
  EXPECT_EQ(at(100), "b_rival by nearest");
  config.tune = Tune::blocking;
  EXPECT_EQ(at(8), "b_rival by tuned");
  EXPECT_EQ(at(100), "b_rival by tuned");
}

TEST_F(Nearest, ARowOfOtherThreadsDoesNotServeWhereItsKernelWasFoundWrong) {
  kernels["b_rival"].times_ns = {500};
  const auto tuned_then_on_two_threads = [&](int threads) {
    use_threads(threads);
    config.tune = Tune::blocking;
    at(100);
    use_threads(2);
    config.tune = Tune::off;
    return at(100);
  };
  EXPECT_EQ(tuned_then_on_two_threads(4), "b_rival by nearest");
  compiler_identity += "+";
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::skips_last;
  EXPECT_THAT(tuned_then_on_two_threads(16), HasSubstr("a_default"));
}

TEST_F(Nearest, AWorkspaceSizedBeforeATuningWithOtherThreadsStillServes) {
  kernels["b_rival"].times_ns = {500};
  kernels["b_rival"].extra_scratch_bytes = 4096;
  use_threads(2);
  const auto plan = detail::Prepared::make(start(), OwnedOp(Scale{}).view(),
                                           std::vector(2, view(nullptr, DType::f32, {8})), {});
  std::vector<char> bytes(plan->explanation().workspace_bytes);
  use_threads(4);
  config.tune = Tune::blocking;
  EXPECT_EQ(at(8), "b_rival by tuned");
  use_threads(2);
  config.tune = Tune::off;
  EXPECT_EQ(run_ones(*start(), {.workspace = {bytes.data(), bytes.size()}}).kernel, "b_rival");
}

TEST(OtherSizes, AreFoundFromAKeyAlone) {
  struct Case {
    const char* why;
    const char* call;
    const char* other;
  };
  constexpr Case kCases[] = {
      {"equal sizes are told apart", "matmul f32:64x64 f32:64x64", "matmul f32:48x70 f32:70x80"},
      {"batches fold into m", "matmul f32:3x40x64 f32:64x96", "matmul f32:128x64 f32:64x96"},
      {"c is column-major", "matmul f32:20x64 f32:64x96 --out f32:20x96@1,20",
       "matmul f32:16x64 f32:64x128 --out f32:16x128@1,16"},
      {"a size of 1 grows", "sort f32:1x3000", "sort f32:2x3000"},
      {"a field is a size", "topk f32:9x3000 --k 20", "topk f32:8x4096 --k 32"},
      {"one size is in two extents", "reduce f32:5x90x30 --axes 1", "reduce f32:4x64x32 --axes 1"},
      {"rows are strided", "scan f32:300x50 --axis 0", "scan f32:256x64 --axis 0"},
      {"a transpose", "copy f32:300x50@1,300", "copy f32:256x64@1,256"},
      {"a longer cache", "attention f32:8x2x64 f32:8x300x64 f32:8x300x64",
       "attention f32:8x2x64 f32:8x256x64 f32:8x256x64"},
  };
  const DeviceInfo device = describe_architecture("x86-64-v3");
  for (const Case& c : kCases) {
    const Signature call = signature_of(parse_call(split_words(c.call)), device);
    const Signature other = signature_of(parse_call(split_words(c.other)), device);
    const Analysis there(other, device);
    std::map<std::string, double> expected;
    for (const Candidate* each : there.ranked()) expected[each->name] = each->predicted_ns;
    EXPECT_EQ(predictions_at(Analysis(call, device), there.key().extents, device), expected)
        << c.why;
  }
}

TEST(OtherSizes, AreNotMadeUpForAKeyThatNoCallHas) {
  const DeviceInfo device = describe_architecture("x86-64-v3");
  const Signature call = signature_of(parse_call(split_words("topk f32:9x30 --k 20")), device);
  using Extents = std::vector<std::uint64_t>;
  for (const Extents& extents : {Extents{9, 16, 20}, Extents{0, 30, 20}, Extents{~0ULL, 30, 20}}) {
    EXPECT_THAT(predictions_at(Analysis(call, device), extents, device), testing::IsEmpty());
  }
}

TEST_F(Nearest, AnUnfitRowGivesWayToAFartherOne) {
  config.tables = {table_naming("b_rival", 100), table_naming("z_general", 160)};
  kernels["b_rival"].needs_alignment = 4096;
  EXPECT_EQ(at(101), "z_general by nearest");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("\"b_rival\" does not fit: x is not aligned")));
}

TEST_F(Nearest, AnExternalKernelRunsOnlyWhereItWasTested) {
  kernels["b_rival"] = {.predicted_ns = 100, .times_ns = {100}, .external = true};
  config.tables = {table_naming("b_rival", 100)};
  EXPECT_EQ(at(100), "b_rival by table");
  EXPECT_EQ(at(101), "a_default by model");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("\"b_rival\" is external")));
  config.tune = Tune::blocking;
  EXPECT_EQ(at(8), "b_rival by tuned");
  EXPECT_EQ(at(9), "a_default by model");
}

TEST_F(Nearest, MissesShareATuningAcrossProcessesUntilItIsStale) {
  kernels["b_rival"].times_ns = {500};
  config.tune = Tune::blocking;
  const auto early = start();
  run_ones(*early, {}, 1000);
  EXPECT_EQ(at(100), "b_rival by tuned");
  EXPECT_EQ(at(150), "b_rival by nearest");
  EXPECT_EQ(run_ones(*early, {}, 150).selected_by, SelectedBy::nearest);
  info.driver = "newer";
  EXPECT_EQ(at(150), "b_rival by tuned");
  config.tune = Tune::off;
  EXPECT_EQ(at(60), "b_rival by nearest");
}

TEST_F(Nearest, AResultSaysNothingAgainstAKernelThatDidNotFitThere) {
  kernels["a_default"].needs_alignment = 1 << 30;
  config.tune = Tune::blocking;
  EXPECT_EQ(at(100), "b_rival by tuned");
  kernels["a_default"] = {.times_ns = {500}};
  config.tune = Tune::off;
  EXPECT_EQ(at(101), "a_default by model");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("did not try a_default")));
  config.tune = Tune::blocking;
  EXPECT_EQ(at(101), "a_default by tuned");
}

TEST_F(Nearest, AKernelThatWasWrongNearbyIsNotChosen) {
  kernels["a_default"].flaw = ScriptedKernel::Flaw::skips_last;
  kernels["z_general"].times_ns = {1000};
  config.tune = Tune::blocking;
  EXPECT_EQ(at(100), "b_rival by model");
  EXPECT_EQ(at(101), "b_rival by model");
}

TEST_F(Nearest, AShippedTableIsFoundByItsDeviceAndComesLast) {
  const std::filesystem::path shipped =
      folder.path() / formatted("{:016x}.aqt", device_fingerprint(info));
  std::filesystem::rename(table_naming("b_rival"), shipped);
  EXPECT_EQ(at(8), "b_rival by table");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("the shipped table")));
  EXPECT_EQ(at(9), "b_rival by nearest");
  config.tables = {table_naming("z_general")};
  EXPECT_EQ(at(8), "z_general by table");

  config.tables.clear();
  write_file(shipped, "damaged");
  EXPECT_EQ(at(8), "a_default by model");
  EXPECT_THAT(log, HasSubstr("ignoring a shipped table"));
}

// Compiles and launches nothing, so that only the real families' decisions are counted.
class IdleDevice final : public Backend, public Compiler {
 public:
  explicit IdleDevice(std::string_view name) : info_(describe_architecture(name)) {}

  std::string identity() override { return "idle"; }
  std::vector<std::string> options(std::string_view) const override { return {}; }
  std::string compile(const Source&, std::string_view) override { return "code"; }
  std::string extract(std::string_view, std::string_view) const override { return ""; }

  const DeviceInfo& info() const override { return info_; }
  std::shared_ptr<const Kernel> load(const std::string&, std::string, void*) override {
    return std::make_shared<Kernel>();
  }
  void submit(const Work&, void*) override {}
  double time(const Work&, int, void*) override { return 1e6 * (1 + random_.unit()); }
  void synchronize(void*) override {}
  bool capturing(void*) override { return false; }
  std::shared_ptr<void> allocate(std::size_t bytes) override {
    return {std::aligned_alloc(256, round_up(bytes, 256)), std::free};
  }
  void upload(void*, const void*, std::size_t, void*) override {}
  void download(void*, const void*, std::size_t, void*) override {}

 private:
  DeviceInfo info_;
  Random random_{1};
};

Stats plan_products(std::string_view architecture, Tune tune, const std::vector<Index>& heights) {
  const auto idle = std::make_shared<IdleDevice>(architecture);
  detail::Dispatcher dispatcher(
      Config{.cache_dir = "off", .tune = tune},
      Platform{.compiler = [&](Device::Kind) -> Compiler& { return *idle; }});
  Context& context = dispatcher.context();
  const Target target(idle);
  for (const Index m : heights) {
    const Layout side = Layout::row_major(DType::f32, {m, 256});
    const std::vector layouts = {side, Layout::row_major(DType::f32, {256, 256}), side};
    dispatcher.plan_and_load(Signature::of_layouts(context.family("matmul"),
                                                   OwnedOp(Matmul{}).view(), layouts, target.info),
                             target, {});
  }
  return context.stats();
}

TEST(ManyShapes, ShareTheirKernelsAndTunings) {
  // A thousand heights from 1 to 4096, with every small one, in no order.
  std::vector<Index> scattered;
  for (Index i = 0; i < 1000; ++i) {
    const Index rank = i * 377 % 1000;
    scattered.push_back(rank < 226 ? rank + 1 : 4096 - 5 * (999 - rank));
  }
  std::vector<Index> rising;
  for (Index m = 1025; m <= 2048; m += full() ? 1 : 11) rising.push_back(m);

  for (const char* architecture : {"x86-64-v3", "sm_90"}) {
    const Stats untuned = plan_products(architecture, Tune::off, scattered);
    const Stats tuned = plan_products(architecture, Tune::blocking, scattered);
    const Stats octave = plan_products(architecture, Tune::blocking, rising);
    RecordProperty(architecture,
                   formatted("compiles {}, tunings {}, in an octave {} and {}", untuned.compiled,
                             tuned.tuned, octave.compiled, octave.tuned));
    EXPECT_LE(untuned.compiled, 30) << architecture;
    EXPECT_LE(tuned.tuned, 15) << architecture;
    EXPECT_GE(tuned.tuned, 6) << architecture;
    EXPECT_EQ(octave.tuned, 1) << architecture;
    EXPECT_LE(octave.compiled, 16) << architecture;
  }
}

}  // namespace
}  // namespace accy::test
