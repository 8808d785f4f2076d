// A description of a CPU or a GPU.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "accy/device.hpp"
#include "jit/cuda_rates.hpp"
#include "support/math.hpp"

namespace accy {

using RateValues = std::map<std::string_view, double>;  // by name

// All that choosing and lowering know of a device. It is plain data, so selection can be tested,
// and kernels compiled, for a device that is not there. Planning copies it often, so its texts
// are literals or come from `interned`.
struct DeviceInfo {
  Device::Kind kind = Device::Kind::cpu;

  // Identity. Devices that tune differently differ in one of these.
  std::string_view name{};    // the model, its architecture and its count of units
  std::string_view family{};  // "sm_90"; "x86-64", "aarch64"
  std::optional<std::uint32_t> vendor_id{};
  std::optional<std::uint32_t> device_id{};
  std::string_view driver{};  // the driver's version, if there is one; not part of the identity

  // What the compiler is asked for: "sm_90"; a CPU's name and exact features.
  std::string_view target{};
  // A named architecture whose code also runs here, as `accy compile --arch` makes; or empty.
  std::string_view portable_target{};

  // Whether a candidate may call a library of the device's vendor.
  bool allows_vendor = false;
  // Whether kernels are wanted in their form for any size, which bundles hold: with as little of
  // the call's extents and strides built in as speed allows.
  bool any_size = false;

  // Pointer alignment beyond this many bytes makes no difference to any kernel.
  int useful_alignment = 1;

  // Resources. A unit is a CPU thread or a multiprocessor.
  int units = 1;
  double clock_ghz = 1;
  double memory_gbps = 1;  // bytes per nanosecond, the whole device; on CUDA, the bus's peak
  Index last_level_cache_bytes = 0;

  // The CPU's rates. CUDA's are in cuda.rates.
  double f32_flops_per_cycle = 1;  // of one thread, an FMA counting two
  double f64_flops_per_cycle = 1;
  double unit_memory_gbps = 1;  // what one thread alone can draw
  double launch_ns = 0;         // to wake the other threads

  struct Cpu {
    int vector_bytes = 16;
    int vector_registers = 16;
    Index l1_bytes = 0;  // data caches of one core
    Index l2_bytes = 0;
    // Set while rates are being fitted: values that stand in for the shipped ones. A rate that is
    // read and is not here yet is added, which is how the fit learns of it.
    RateValues* trial_rates = nullptr;
  } cpu{};

  struct Cuda {
    int capability = 0;                // 90 for sm_90
    Index shared_bytes_per_block = 0;  // with the opt-in, which the back end makes
    Index shared_bytes_per_unit = 0;
    int threads_per_unit = 0;
    int blocks_per_unit = 0;
    int registers_per_unit = 0;
    // The architecture's usual GPU, for choices that must be the same on all of its devices.
    struct Usual {
      int units = 1;
      double clock_ghz = 1;
      double memory_gbps = 1;
    } usual{};
    CudaRates rates{};
  } cuda{};

  // Whether the CPU has a feature beyond its architecture, by Clang's name for it: "avxvnni",
  // "avx512vnni", "dotprod". Kernels ask Clang's macros instead, such as __AVXVNNI__.
  bool has_feature(std::string_view feature) const {
    return (std::string(target) + ',').find(",+" + std::string(feature) + ',') != std::string::npos;
  }
  bool is_cuda() const { return kind == Device::Kind::cuda; }
};

}  // namespace accy
