// The cost model's rates for each architecture, with where they came from. `accy fit` prints an
// architecture's entry from times measured on it.
#pragma once

#include "jit/cuda_rates.hpp"

namespace accy::jit_cuda {

// Published figures, not measured: data sheets, and microbenchmarks of latencies and of mma.sync.
constexpr CudaRates kSm75 = {.f32_multiplies = 64, .mma_multiplies = 512};
constexpr CudaRates kSm80 = {.cache_bytes = 47,
                             .f32_multiplies = 64,
                             .f64_multiplies = 32,
                             .mma_multiplies = 1024,
                             .mma_f64_multiplies = 64};
constexpr CudaRates kSm86 = {};
constexpr CudaRates kSm89 = {};
constexpr CudaRates kSm90 = {
    .cache_bytes = 39, .f64_multiplies = 64, .mma_multiplies = 1280, .mma_f64_multiplies = 128};
constexpr CudaRates kSm100 = {
    .cache_bytes = 39, .f64_multiplies = 64, .mma_multiplies = 1024, .mma_f64_multiplies = 128};
constexpr CudaRates kSm120 = {};

}  // namespace accy::jit_cuda
