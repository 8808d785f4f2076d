// The system's CBLAS, opened at first use.
#pragma once

#include <cstdint>
#include <span>

#include "jit/vendor.hpp"

namespace accy::jit_cpu {

// Throws `unavailable`, with the names tried.
void open_cblas();
// For f32 or f64 throughout.
void multiply_with_cblas(const VendorProduct& product, std::span<const std::uint64_t> words);

}  // namespace accy::jit_cpu
