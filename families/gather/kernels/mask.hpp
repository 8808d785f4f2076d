// What Compact's kernels share.
#pragma once

#include "families/common/kernels/element.hpp"

ACCY_FN bool is_kept(Flag flag) { return cast<boolean>(flag).bits != 0; }

ACCY_FN void write_count(const Args& args, Index count) {
  if (args.count_bytes == sizeof(i32)) {
    *static_cast<i32*>(args.count) = i32(count);
  } else {
    *static_cast<i64*>(args.count) = count;
  }
}
