// Whether strided views share memory, exactly.
#pragma once

#include "runtime/family/layout.hpp"

namespace accy {

// Both are integer programs, and hard in general. For the rare strides on which a bounded search
// cannot decide, they answer yes. They do not allocate.
bool overlaps_itself(const Layout& layout);
bool share_memory(const Tensor& a, const Tensor& b);

}  // namespace accy
