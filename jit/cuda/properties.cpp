// What choosing and lowering are told of a GPU that is here, or of a typical one that is not.
#include <array>

#include "jit/cuda/context.hpp"
#include "jit/cuda/cuda.hpp"
#include "jit/cuda/rates.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

constexpr Index kKiB = 1 << 10;
constexpr Index kMiB = 1 << 20;
constexpr Index kGiB = 1 << 30;

// The data sheet of a GPU.
struct GpuSpec {
  int capability;
  const CudaRates* rates;
  int units;
  double clock_ghz;
  double peak_memory_gbps;
  Index l2_bytes;
  Index shared_bytes_per_block;
  Index shared_bytes_per_unit;
  int threads_per_unit;
  int blocks_per_unit;
  int registers_per_unit = 65536;
};

constexpr GpuSpec kTypical[] = {
    {75, &kSm75, 40, 1.59, 320, 4 * kMiB, 64 * kKiB, 64 * kKiB, 1024, 16},          // T4
    {80, &kSm80, 108, 1.41, 2039, 40 * kMiB, 163 * kKiB, 164 * kKiB, 2048, 32},     // A100
    {86, &kSm86, 82, 1.70, 936, 6 * kMiB, 99 * kKiB, 100 * kKiB, 1536, 16},         // RTX 3090
    {89, &kSm89, 128, 2.52, 1008, 72 * kMiB, 99 * kKiB, 100 * kKiB, 1536, 24},      // RTX 4090
    {90, &kSm90, 132, 1.98, 3352, 50 * kMiB, 227 * kKiB, 228 * kKiB, 2048, 32},     // H100
    {100, &kSm100, 148, 1.97, 7672, 126 * kMiB, 227 * kKiB, 228 * kKiB, 2048, 32},  // B200
    {120, &kSm120, 170, 2.41, 1792, 96 * kMiB, 99 * kKiB, 100 * kKiB, 1536, 24},    // RTX 5090
};

std::string architecture_name(int capability) { return formatted("sm_{}", capability); }

// The newest typical GPU that is no newer than this, or else the oldest.
const GpuSpec& nearest_typical(int capability) {
  const GpuSpec* nearest = kTypical;
  for (const GpuSpec& spec : kTypical) {
    if (spec.capability <= capability) nearest = &spec;
  }
  return *nearest;
}

DeviceInfo info_from(const GpuSpec& spec, std::string_view model) {
  DeviceInfo info;
  info.kind = Device::Kind::cuda;
  info.family = info.target = interned(architecture_name(spec.capability));
  info.name = interned(
      formatted("{}, {}, {} SMs, {} KiB L2", model, info.family, spec.units, spec.l2_bytes / kKiB));
  // The PCI product id is left out: only some drivers tell it, and tables must outlive upgrades.
  info.vendor_id = 0x10de;
  const GpuSpec& usual = nearest_typical(spec.capability);
  const int named = usual.capability;
  if (named < spec.capability && named / 10 == spec.capability / 10) {
    info.portable_target = interned(architecture_name(named));
  }
  info.useful_alignment = 16;
  info.units = spec.units;
  info.clock_ghz = spec.clock_ghz;
  info.memory_gbps = spec.peak_memory_gbps;
  info.last_level_cache_bytes = spec.l2_bytes;
  info.cuda = {.capability = spec.capability,
               .shared_bytes_per_block = spec.shared_bytes_per_block,
               .shared_bytes_per_unit = spec.shared_bytes_per_unit,
               .threads_per_unit = spec.threads_per_unit,
               .blocks_per_unit = spec.blocks_per_unit,
               .registers_per_unit = spec.registers_per_unit,
               .usual = {.units = usual.units,
                         .clock_ghz = usual.clock_ghz,
                         .memory_gbps = usual.peak_memory_gbps},
               .rates = *spec.rates};
  return info;
}

// Rates are deprecated attributes, and integrated GPUs lack some: 0 stands for unknown.
double optional_attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  return driver().device_attribute(&value, which, device) == CUDA_SUCCESS ? value : 0;
}

}  // namespace

DeviceInfo Gpu::properties() const {
  const int capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const GpuSpec& typical = nearest_typical(capability);
  // Clocks come in kHz and the bus in bits, and memory transfers twice in a cycle.
  const double clock_ghz = optional_attribute(device_, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e6;
  const double memory_gbps =
      2 * optional_attribute(device_, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1e6 *
      optional_attribute(device_, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  const GpuSpec spec{
      .capability = capability,
      .rates = typical.rates,
      .units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .clock_ghz = clock_ghz > 0 ? clock_ghz : typical.clock_ghz,
      .peak_memory_gbps = memory_gbps > 0 ? memory_gbps : typical.peak_memory_gbps,
      .l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      .shared_bytes_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .shared_bytes_per_unit = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .threads_per_unit = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .blocks_per_unit = attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
      .registers_per_unit = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)};

  std::array<char, 256> model{};
  check(driver().device_name(model.data(), model.size() - 1, device_), "read the GPU's name");
  DeviceInfo info = info_from(spec, model.data());
  // Coarse, because drivers differ in how much memory they keep for themselves.
  const Index gib = round_up(memory_bytes(), 2 * kGiB) / kGiB;
  info.name = interned(formatted("{}, {} GiB", info.name, gib));
  info.driver = driver_library().text;
  return info;
}

std::optional<DeviceInfo> describe(std::string_view architecture) {
  for (const GpuSpec& spec : kTypical) {
    if (architecture == architecture_name(spec.capability)) return info_from(spec, "typical GPU");
  }
  return std::nullopt;
}

std::vector<std::string> architectures() {
  std::vector<std::string> names;
  for (const GpuSpec& spec : kTypical) names.push_back(architecture_name(spec.capability));
  return names;
}

}  // namespace accy::jit_cuda
