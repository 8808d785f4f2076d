// The count of Compact and RunLengthEncode.
#pragma once

// Its type is an argument, so that i32 and i64 share kernels.
ACCY_FN void write_count(const Args& args, Index count) {
  if (args.count_bytes == sizeof(i32)) {
    *static_cast<i32*>(args.count) = i32(count);
  } else {
    *static_cast<i64*>(args.count) = count;
  }
}
