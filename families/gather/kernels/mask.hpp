// What Compact's kernels share.
#pragma once

#include "families/common/kernels/element.hpp"
#include "families/gather/kernels/count.hpp"

using given::Flag;  // the mask's type

ACCY_FN bool is_kept(Flag flag) { return cast<boolean>(flag).bits != 0; }
