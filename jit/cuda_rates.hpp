// The numbers of CUDA's cost model. Each architecture's are in jit/cuda/rates.hpp.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace accy {

// How a candidate's speed compares with what the rates alone predict. It is 1 unless listed.
struct Efficiency {
  std::string_view family;
  std::string_view kernel;
  double value = 1;
};

// The defaults are those that all architectures share.
struct CudaRates {
  double launch_ns = 2500;
  double fill_ns = 1500;   // to start a fill of memory
  double bus_share = 0.9;  // of the memory's peak bandwidth, that a copy reaches

  // What one multiprocessor does in a cycle.
  double memory_bytes = 32;
  double cache_bytes = 32;  // from L2
  double shared_bytes = 128;
  double integer_instructions = 64;  // of threads
  double f32_multiplies = 128;
  double f64_multiplies = 2;
  double mma_multiplies = 256;  // of 16-bit factors
  double mma_f64_multiplies = 2;
  double wgmma_multiplies = 2048;  // of 16-bit factors

  // Latencies.
  double round_trip_cycles = 500;  // to memory and back
  double exchange_cycles = 25;     // a shuffle or a barrier
  double instruction_cycles = 2;   // between those of a warp that runs alone

  // Of costs that overlap, the share of the lesser ones that the greatest does not hide.
  double exposed = 0.2;

  std::span<const Efficiency> efficiencies{};

  double efficiency(std::string_view family, std::string_view kernel) const {
    const auto found = std::ranges::find_if(efficiencies, [&](const Efficiency& entry) {
      return entry.kernel == kernel && entry.family == family;
    });
    return found != efficiencies.end() ? found->value : 1;
  }
  // No kernel makes its first launch any quicker or slower.
  double at_efficiency(double ns, double efficiency) const {
    return ns + std::max(ns - launch_ns, 0.0) * (1 / efficiency - 1);
  }
};

}  // namespace accy
