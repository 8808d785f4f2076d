// Random scans, and data on which every grouping of the elements gives the same result.
#pragma once

#include "families/scan/operation.hpp"

namespace accy::scan {

Sample sample_scan(const DeviceInfo& device, Random& random);

void fill_values(const Operation& operation, const Tensor& x, Index length, Random& random);
void fill_heads(const Tensor& heads, Index length, Random& random);

// Not 0 only for a floating-point expression that rounds on all the data tried.
double scan_tolerance(const Operation& operation, DType input, DType output, Index length);

}  // namespace accy::scan
