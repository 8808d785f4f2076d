// Quantised tensors in the runtime: the host's decoder, seeded data, and moves between devices.
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <set>

#include "families/common/sampling.hpp"
#include "runtime/workload/text.hpp"
#include "runtime/workload/values.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

std::vector<DType> quantized_types() {
  std::vector<DType> types;
  std::ranges::copy_if(kAllTypes, std::back_inserter(types), is_quantized);
  return types;
}

std::vector<float> decoded_on_host(const Tensor& weights) {
  std::vector<float> values(weights.size());
  copy_on_host(weights, view(values.data(), weights.shape()));
  return values;
}

TEST(HostDecoder, AgreesWithGgufOnAnyBytes) {
  if (device() != cpu()) GTEST_SKIP() << "it uses no device";
  const std::string python = "PATH='" ACCY_TEST_VENV "/bin':$PATH python3 -W ignore -c ";
  if (std::system((python + "'import gguf'").c_str()) != 0) GTEST_SKIP() << "there is no gguf";

  // Enough blocks for subnormal, infinite and NaN scales.
  constexpr Index kBlocks = 1024;
  const TemporaryFolder folder;
  Random random(16);
  std::string names;
  for (const DType dtype : quantized_types()) {
    std::string bytes(kBlocks * bytes_of(dtype), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.bits());
    const std::vector<float> values = decoded_on_host(
        view(static_cast<void*>(bytes.data()), dtype, {kBlocks, type_info(dtype).block_elements}));
    std::ofstream(folder.path() / to_string(dtype), std::ios::binary)
        << bytes
        << std::string_view(reinterpret_cast<const char*>(values.data()), 4 * values.size());
    names += formatted(" {}", dtype);
  }
  constexpr const char* kCompare = R"(
import sys, gguf, numpy as np
for name in sys.argv[2:]:
    kind = gguf.GGMLQuantizationType[name.upper()]
    size = int(sys.argv[1]) * gguf.GGML_QUANT_SIZES[kind][1]
    raw, ours = np.split(np.fromfile(name, np.uint8), [size])
    np.testing.assert_array_equal(ours.view(np.float32), gguf.dequantize(raw, kind), name)
)";
  const std::string command = formatted("cd '{}' && {} '{}' {}{}", folder.path().native(), python,
                                        kCompare, kBlocks, names);
  EXPECT_EQ(std::system(command.c_str()), 0);
}

TEST(SeededWeights, AreVariedAndWithinTheirBounds) {
  Random random(3);
  for (const DType dtype : quantized_types()) {
    SCOPED_TRACE(to_string(dtype));
    const Buffer weights = empty(dtype, {32, 512});
    fill_weights(weights, random, Weights::whole);
    const std::vector<float> whole = decoded_on_host(weights);
    EXPECT_GT(std::set(whole.begin(), whole.end()).size(), 16);
    EXPECT_TRUE(std::ranges::all_of(
        whole, [](float w) { return w == std::rint(w) && std::abs(w) <= kLargestWholeWeight; }));

    fill_weights(weights, random, Weights::fractional);
    const std::vector<float> fractional = decoded_on_host(weights);
    EXPECT_TRUE(std::ranges::all_of(fractional, [](float w) { return std::abs(w) <= 2; }));
    EXPECT_GT(std::ranges::max(fractional), 0.4);

    fill_weights(weights, random, Weights::whole, /*density=*/0);
    EXPECT_EQ(decoded_on_host(weights), std::vector<float>(whole.size()));
  }
}

TEST(QuantizedTensors, CrossDevicesInAnyLayout) {
  Random random(5);
  for (const DType dtype : quantized_types()) {
    const Dims shape{3, 2 * type_info(dtype).block_elements, 5};
    const Layout layout = random_quantized_layout(dtype, shape, 1, random);
    SCOPED_TRACE(to_string(layout));
    EXPECT_EQ(parse_spec(spec_of(layout)), layout);
    std::vector<std::byte> bytes(1 + layout.reach().bytes());
    const Tensor from = layout.at(bytes.data() + 1 - layout.reach().begin);
    fill_weights(from, random, Weights::fractional);

    const Dims stored{3, 5, shape[1]};
    const Buffer there = empty(dtype, stored, device());
    const Buffer again = empty(dtype, stored, device());
    const Buffer back = empty(dtype, stored);
    copy(from, there.tensor().transpose(1, 2));
    copy(there, again);
    copy(again, back);
    EXPECT_EQ(decoded_on_host(back.tensor().transpose(1, 2)), decoded_on_host(from));
  }
}

TEST(QuantizedTensors, AreRefusedByName) {
  const Buffer weights = empty(DType::q4_0, {32, 32}, device());
  const Buffer other = empty(DType::q4_0, {32, 32}, device());
  const auto values = Array<float>::filled({32, 32}, 7);
  expect_refusal([&] { copy(weights, other.tensor().transpose()); }, {"different axes"});
  expect_refusal([&] { copy(weights, values); }, {"q4_0[32, 32]", "run Copy"});
  expect_refusal([&] { empty(DType::q6_k, {2, 576}); }, {"q6_k[2, 576]", "256"});
  expect_refusal([&] { run(Copy{}, {values, weights}); }, {"output out", "cannot be quantised"});
  expect_refusal([&] { run(Matmul{}, {values, values, weights}); }, {"output c", "q4_0[32, 32]"});
  expect_refusal([&] { outputs_of(Copy{}, {values}, DType::q8_0); }, {"q8_0", "quantised"});
  expect_refusal([&] { run(Scan{}, {weights, values}); }, {"accy scan", "q4_0[32, 32]"});
  expect_refusal([&] { run(Map{"e0"}, {weights, values}); }, {"accy map", "q4_0[32, 32]"});
  expect_refusal([&] { run(Syrk{}, {weights, values}); }, {"accy syrk", "q4_0[32, 32]"});
  EXPECT_EQ(values.values(), std::vector<float>(32 * 32, 7));
}

}  // namespace
}  // namespace accy::test
