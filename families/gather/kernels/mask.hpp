// What Compact's kernels share.
#pragma once

#include "families/common/kernels/element.hpp"

using given::Flag;  // the mask's type

ACCY_FN bool is_kept(Flag flag) { return cast<boolean>(flag).bits != 0; }

// The count's type is an argument, so that i32 and i64 share kernels.
ACCY_FN void write_count(const Args& args, Index count) {
  if (args.count_bytes == sizeof(i32)) {
    *static_cast<i32*>(args.count) = i32(count);
  } else {
    *static_cast<i64*>(args.count) = count;
  }
}
