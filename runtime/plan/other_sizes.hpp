// What the cost model says of a call at the sizes of a row near it. A row holds only a key, whose
// extents a family derives from a call's, so this finds a call that has that key.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "runtime/plan/analysis.hpp"

namespace accy {

// The predicted time on `device` of each candidate that fits the call, were these its key's
// extents. Empty if no such call is found, as when an extent is no product of the call's sizes.
std::map<std::string, double> predictions_at(const Analysis& analysis,
                                             std::span<const std::uint64_t> extents,
                                             const DeviceInfo& device);

}  // namespace accy
