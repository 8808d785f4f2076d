// The CPU's kernels, built for other processors than this one.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/family.hpp"

namespace accy::test {

// This machine with vectors of another width: in the instruction set that has them if it can run
// that, and otherwise split or widened by Clang.
DeviceInfo with_vector_bytes(DeviceInfo machine, int vector_bytes);

// What that gives on hosts that lack the width: the lower x86-64 levels with each wider vector,
// the widest gap first. A full test adds the baseline and NEON.
std::vector<DeviceInfo> widened_processors();

// Compiles the named candidate, or all that fit, for SSE4.2, AVX2, AVX-512 and NEON, and for the
// widened processors.
void expect_compiles_everywhere(const Sample& sample, std::string_view kernel = "");

}  // namespace accy::test
