// The CPU's kernels, built for other processors than this one.
#pragma once

#include <string_view>

#include "runtime/family.hpp"

namespace accy::test {

// This machine with vectors of another width: in the instruction set that has them if it can run
// that, and otherwise split or widened by Clang.
DeviceInfo with_vector_bytes(DeviceInfo machine, int vector_bytes);

// Compiles the named candidate, or all that fit, for SSE4.2, AVX2, AVX-512 and NEON.
void expect_compiles_everywhere(const Sample& sample, std::string_view kernel = "");

}  // namespace accy::test
