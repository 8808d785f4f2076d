#include "runtime/tables/nearest.hpp"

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
