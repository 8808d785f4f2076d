// cuBLAS, opened at first use.
#pragma once

#include <cstdint>
#include <span>

#include "jit/cuda/context.hpp"
#include "jit/vendor.hpp"

namespace accy::jit_cuda {

// Throws `unavailable`, with the places tried.
void open_cublas();
// A half of c is for f32 or f64 throughout.
void multiply_with_cublas(const StreamScope& scope, const VendorProduct& product,
                          std::span<const std::uint64_t> words);

}  // namespace accy::jit_cuda
