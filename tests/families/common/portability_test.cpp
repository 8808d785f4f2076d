// A bundle's kernels serve a whole architecture, so no source may depend on a device's resources.
// Tests run every vector width on every host, so no source may take a width for an instruction set.
#include <map>
#include <set>

#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/plan/lower.hpp"
#include "runtime/workload/text.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy::test {
namespace {

// Caches of a few bytes put a sample's modest sizes beyond them.
std::vector<DeviceInfo> unlike_devices(const DeviceInfo& typical) {
  struct Resources {
    int units;
    Index cache_bytes;
    double speed;
  };
  std::vector<DeviceInfo> devices;
  for (const auto& [units, cache_bytes, speed] :
       {Resources{1, 4 << 10, 1}, {2, 64 << 20, 1}, {64, 256 << 10, 0.001}, {300, 2 << 20, 2}}) {
    DeviceInfo& device = devices.emplace_back(typical);
    device.units = units;
    device.cpu.l1_bytes = cache_bytes / 16;
    device.cpu.l2_bytes = cache_bytes;
    device.last_level_cache_bytes = 4 * cache_bytes;
    device.clock_ghz *= speed;
    device.memory_gbps *= speed;
    if (typical.cpu.vector_bytes == 64 && units == 2) device.f32_flops_per_cycle /= 2;
  }
  return devices;
}

// Its kernels' sources, and its inner calls.
std::vector<std::string> code_of(const Analysis& analysis, const Candidate& candidate) {
  std::vector<std::string> code;
  for (const Step& step : lower(analysis, candidate).steps) {
    if (const auto* launch = std::get_if<Launch>(&step)) code.push_back(launch->source.text);
    if (const auto* call = std::get_if<Call>(&step)) {
      std::string& text = code.emplace_back(call->op.view().name);
      for (const Call::View& tensor : call->tensors) text += formatted(" {}", tensor.layout);
    }
  }
  return code;
}

class Portability : public testing::TestWithParam<const char*> {
 protected:
  void expect_same_code(const Sample& sample, bool prepared) const {
    const Family& family = find_family(builtin_families(), sample.op.view().name);
    Signature signature = Signature::of_layouts(family, sample.op.view(), sample.layouts, typical);
    signature.exact_sizes = prepared;
    if (signature.writes_nothing()) return;
    std::map<std::string, std::vector<std::string>> first_seen;
    for (const DeviceInfo& device : unlike_devices(typical)) {
      const Analysis analysis(signature, device);
      for (const Candidate* candidate : analysis.ranked()) {
        const std::vector<std::string> code = code_of(analysis, *candidate);
        EXPECT_TRUE(first_seen.try_emplace(candidate->name, code).first->second == code)
            << candidate->name << " on " << device.units
            << " units: " << workload_line(signature, device, {});
      }
    }
  }

  const DeviceInfo typical = describe_architecture(GetParam());
};

TEST_P(Portability, OfEveryFamilysSamples) {
  for (const Family* family : builtin_families()) {
    Random random(1);
    for (int draw = 0; draw < (full() ? 300 : 8); ++draw) {
      expect_same_code(family->sample(typical, random), draw % 2 == 0);
    }
  }
}

TEST_P(Portability, OfProblemsThatPayForThreadsOrLeaveTheCaches) {
  const auto f32 = [](const Dims& shape) { return Layout::row_major(DType::f32, shape); };
  for (const Dims& shape : {Dims{100000, 8, 8}, {16, 64, 64}, {3, 5, 5}, {1, 2048, 2048}}) {
    const Layout x = f32(shape);
    const Layout rows = f32({shape[0], shape[1]});
    for (const Sample& sample : {Sample{Matmul{}, {x, x, x}},
                                 {Syrk{}, {x, x}},
                                 {Scan{}, {x, x}},
                                 {Scan{.axis = 1}, {x, x}},
                                 {Sort{}, {x, x}},
                                 {Copy{}, {x, x}},
                                 {Reduce{.axes = {1}}, {x, rows}},
                                 {Reduce{.axes = {2}}, {x, rows}}}) {
      expect_same_code(sample, true);
    }
  }
}

TEST_P(Portability, OfExactTiles) {
  if (typical.is_cuda()) return;
  const auto f32 = [](const Dims& shape) { return Layout::row_major(DType::f32, shape); };
  for (const Index m : {5, 7, 13}) {
    for (const Index n : {48, 64}) {
      expect_same_code({Matmul{}, {f32({m, 2}), f32({2, n}), f32({m, n})}}, true);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Portability,
                         testing::Values("x86-64-v3", "x86-64-v4", "sm_80", "sm_90"));

// At most `variants` sources of each kernel file that the family's samples reach.
std::vector<Source> sampled_sources(const Family& family, const DeviceInfo& device,
                                    std::size_t variants) {
  std::map<std::string, std::set<std::string>> by_file;
  Random random(1);
  for (int draw = 0; draw < 60; ++draw) {
    const Sample sample = family.sample(device, random);
    const auto signature = Signature::of_layouts(family, sample.op.view(), sample.layouts, device);
    if (signature.writes_nothing()) continue;
    const Analysis analysis(signature, device);
    for (const Candidate* candidate : analysis.ranked()) {
      for (const Step& step : lower(analysis, *candidate).steps) {
        const auto* launch = std::get_if<Launch>(&step);
        if (launch == nullptr) continue;
        std::set<std::string>& texts = by_file[launch->source.name];
        if (texts.size() < variants) texts.insert(launch->source.full_text());
      }
    }
  }
  std::vector<Source> sources;
  for (const auto& [name, texts] : by_file) {
    for (const std::string& text : texts) sources.push_back({name, text});
  }
  return sources;
}

void expect_compiles(Source source, const DeviceInfo& device) {
  source.text += "#pragma accy short_pipeline\n";  // it is not going to run
  EXPECT_NO_THROW(compiler_for(device.kind).compile(source, device.target))
      << source.name << " with vectors of " << device.cpu.vector_bytes << " bytes";
}

// Unless the test is full, the widest gap stands for the others.
TEST(WideVectors, CompileForLowerLevelsInEveryKernelFile) {
  std::vector<DeviceInfo> devices = widened_processors();
  if (!full()) devices.resize(1);
  for (const DeviceInfo& device : devices) {
    int compiled = 0;
    for (const Family* family : builtin_families()) {
      for (const Source& source : sampled_sources(*family, device, full() ? 4 : 1)) {
        expect_compiles(source, device);
        ++compiled;
      }
    }
    EXPECT_GT(compiled, std::ssize(builtin_families()));
  }
}

// Pairs of them are multiplied by an instruction that each width has to itself.
TEST(WideVectors, CompileForLowerLevelsInProductsOfSmallIntegers) {
  const Layout factor = Layout::row_major(DType::i8, {512, 512});
  const Sample sample{Matmul{}, {factor, factor, Layout::row_major(DType::i32, {512, 512})}};
  const Family& family = find_family(builtin_families(), "matmul");
  for (const DeviceInfo& device : widened_processors()) {
    const auto signature = Signature::of_layouts(family, sample.op.view(), sample.layouts, device);
    const Analysis analysis(signature, device);
    const Source source =
        std::get<Launch>(lower(analysis, analysis.predicted_best()).steps[0]).source;
    ASSERT_THAT(source.text, testing::HasSubstr("kMayPair = true"));
    expect_compiles(source, device);
  }
}

}  // namespace
}  // namespace accy::test
