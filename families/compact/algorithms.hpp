#pragma once

#include "runtime/family.hpp"

namespace accy::compacting {

// The operands are x, mask, out and count. On the CPU the mask must be contiguous.
Problem make_problem(const Request& request);

}  // namespace accy::compacting
