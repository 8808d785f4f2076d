// How a kernel reads an input along a row of its output. Host code includes this too.
#pragma once

namespace accy {

enum class Reading {
  forward,     // the input's stride along the row is 1
  backward,    // it is -1
  broadcast,   // it is 0
  strided,     // it is anything, so elements are loaded one by one
  transposed,  // the input is contiguous across the rows, and passes through a tile
  unaligned,   // CUDA only: forward, but its rows do not start on a multiple of 16 bytes
};

}  // namespace accy
