// Random scans, and their heads.
#pragma once

#include "families/scan/operation.hpp"

namespace accy::scan {

Sample sample_scan(const DeviceInfo& device, Random& random);

void fill_heads(const Tensor& heads, Index length, Random& random);

}  // namespace accy::scan
