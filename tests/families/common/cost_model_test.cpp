// CUDA's cost model, and the fit of either back end's to times.
#include <cmath>
#include <numbers>

#include "families/common/cuda_effort.hpp"
#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/fit.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using enum DType;

// With nothing but the greatest term counted.
DeviceInfo h100_by_roofline() {
  DeviceInfo device = describe_architecture("sm_90");
  device.cuda.rates.exposed = 0;
  return device;
}

TEST(CudaModel, LargeLaunchesRunAtTheDataSheetsRates) {
  const DeviceInfo h100 = h100_by_roofline();
  EXPECT_NEAR(1e10 / streaming_ns(h100, 1e10), 0.9 * 3352, 5);
  const CudaEffort product{.blocks = 1320, .multiplies = 1e9, .pipe = Pipe::f32};
  EXPECT_NEAR(2 * 1320e9 / product.ns(h100), 67e3, 1e3);
}

TEST(CudaModel, APartialLastWaveCostsAWholeOne) {
  const DeviceInfo h100 = h100_by_roofline();
  const auto work_ns = [&](Index blocks) {
    return CudaEffort{.blocks = blocks, .prefetches = true, .multiplies = 1e9}.ns(h100) -
           h100.cuda.rates.launch_ns;
  };
  EXPECT_DOUBLE_EQ(work_ns(133), 2 * work_ns(132));
  EXPECT_DOUBLE_EQ(work_ns(133), work_ns(264));
}

double normal(Random& random) {
  return std::sqrt(-2 * std::log(1 - random.unit())) *
         std::cos(2 * std::numbers::pi * random.unit());
}

std::vector<Sample> calls_of_many_sizes(Random& random) {
  const auto size = [&](int least_bits, int most_bits) {
    return round_up(Index(std::exp2(least_bits + (most_bits - least_bits) * random.unit())), 8);
  };
  const auto dense = Layout::row_major;
  std::vector<Sample> calls;
  for (int i = 0; i < 20; ++i) {
    for (const DType type : {bf16, f32, f64}) {
      const Index m = size(4, 13);
      const Index n = size(7, 13);
      const Index k = size(6, 13);
      calls.push_back({Matmul{}, {dense(type, {m, k}), dense(type, {k, n}), dense(type, {m, n})}});
    }
    for (const OwnedOp& op : {OwnedOp(Scan{}), OwnedOp(Sort{}), OwnedOp(Copy{})}) {
      for (const Dims& shape : {Dims{size(8, 28)}, Dims{size(4, 16), size(3, 10)}}) {
        calls.push_back({op, {dense(f32, shape), dense(f32, shape)}});
      }
    }
  }
  return calls;
}

TEST(CudaModel, TheFitRecoversRatesAndEfficienciesFromNoisyTimes) {
  Random random(1);
  const DeviceInfo shipped = describe_architecture("sm_90");
  DeviceInfo real = shipped;
  CudaRates& rates = real.cuda.rates;
  rates.launch_ns = 4000;
  rates.bus_share = 0.7;
  rates.integer_instructions = 45;
  rates.f32_multiplies = 80;
  rates.f64_multiplies = 40;
  rates.mma_multiplies = 900;
  rates.wgmma_multiplies = 1400;
  rates.round_trip_cycles = 800;
  const Efficiency efficiencies[] = {{"matmul", "tiled_64x64x16", 0.6},
                                     {"sort", "onesweep_512x16", 1.4}};
  rates.efficiencies = efficiencies;

  // With 5% of noise, and one time in fifty stalled.
  std::vector<TimedCall> calls;
  for (const Sample& sample : calls_of_many_sizes(random)) {
    const Family& family = find_family(builtin_families(), sample.op.view().name);
    TimedCall call{Signature::of_layouts(family, sample.op.view(), sample.layouts, real), shipped};
    const Analysis analysis(call.signature, real);
    for (const Candidate* candidate : analysis.ranked()) {
      const double noise = std::exp(0.05 * normal(random)) * (random.chance(0.02) ? 5 : 1);
      call.ns.emplace(candidate->name, candidate->predicted_ns * noise);
    }
    calls.push_back(std::move(call));
  }

  const FittedModel fitted = fit_model(calls);
  const RateValues found(fitted.rates.begin(), fitted.rates.end());
  for (const auto& [name, planted] :
       RateValues{{"launch_ns", rates.launch_ns},
                  {"bus_share", rates.bus_share},
                  {"integer_instructions", rates.integer_instructions},
                  {"f32_multiplies", rates.f32_multiplies},
                  {"f64_multiplies", rates.f64_multiplies},
                  {"mma_multiplies", rates.mma_multiplies},
                  {"wgmma_multiplies", rates.wgmma_multiplies},
                  {"round_trip_cycles", rates.round_trip_cycles}}) {
    EXPECT_NEAR(found.at(name) / planted, 1, 0.12) << name;
  }
  for (const auto& [family, kernel, value] : fitted.efficiencies) {
    EXPECT_NEAR(value / rates.efficiency(family, kernel), 1, 0.2) << family << " " << kernel;
  }
  EXPECT_GT(fitted.before.error, 0.25);
  EXPECT_LT(fitted.after.error, 0.09);
}

TEST(CpuModel, TheFitRecoversPlantedRatesFromNoisyTimes) {
  const RateValues planted{{"product_multiply_cycles", 3}, {"pack_transpose_cycles", 5},
                           {"dots_load_cycles", 0.4},      {"packed_load_cycles", 0.2},
                           {"unpacked_load_cycles", 0.03}, {"dot_column_cycles", 9}};
  DeviceInfo shipped = describe_architecture("x86-64-v3");
  shipped.units = 1;
  RateValues rates = planted;
  DeviceInfo real = shipped;
  real.cpu.trial_rates = &rates;

  Random random(1);
  const auto size = [&] { return Index(std::exp2(1 + 9 * random.unit())); };
  const Family& matmul = find_family(builtin_families(), "matmul");
  std::vector<TimedCall> calls;
  for (int i = 0; i < 120; ++i) {
    const Index m = i % 3 == 0 ? 1 : size();
    const Index n = size();
    const Index k = size();
    const Layout b = i % 2 == 0 ? Layout::row_major(f32, {k, n}) : Layout{f32, {k, n}, {1, k}};
    const std::vector layouts{Layout::row_major(f32, {m, k}), b, Layout::row_major(f32, {m, n})};
    TimedCall call{Signature::of_layouts(matmul, OwnedOp(Matmul{}).view(), layouts, shipped),
                   shipped};
    const Analysis analysis(call.signature, real);
    for (const Candidate* candidate : analysis.ranked()) {
      call.ns.emplace(candidate->name, candidate->predicted_ns * std::exp(0.02 * normal(random)));
    }
    calls.push_back(std::move(call));
  }

  const FittedModel fitted = fit_model(calls);
  const RateValues found(fitted.rates.begin(), fitted.rates.end());
  for (const auto& [name, value] : planted) EXPECT_NEAR(found.at(name) / value, 1, 0.2) << name;
  EXPECT_FALSE(found.contains("i32_multiply_fmas")) << "no call has integers";
  EXPECT_THAT(fitted.efficiencies, testing::IsEmpty());
  EXPECT_GT(fitted.before.error, 0.15);
  EXPECT_LT(fitted.after.error, 0.025);
}

}  // namespace
}  // namespace accy::test
