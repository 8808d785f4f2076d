#pragma once

#include "runtime/family.hpp"

namespace accy::segments {

// The operands are x, offsets and out. On the CPU the offsets must be contiguous.
Problem make_problem(const Request& request);

}  // namespace accy::segments
