// The terms that the CPU's algorithms share, in cycles of one core. Their rates are in
// common/cpu_rates.hpp.
#pragma once

#include "families/common/cpu_effort.hpp"
#include "families/matmul/problem.hpp"

namespace accy::matmul {

inline constexpr double kFmaLatency = 4;
inline constexpr double kLoadsPerCycle = 2;

// For one vector multiply-add.
double fma_cycles(const Shape& shape);
// To finish a block of c through memory.
double finish_cycles(const Shape& shape, Index rows, Index columns, Index lanes);
// To bring the codes and scales of a run into each lane: kernels/cpu/block_lanes.hpp.
double unpack_cycles(const Shape& shape, const Matrix& weights);
// To decode a vector of neighbouring weights, or one weight.
double decode_cycles(const Shape& shape, const Matrix& weights);
// For kernels/cpu/pack.hpp to copy a block of a factor that is already in a cache.
double pack_cycles(const Shape& shape, const Matrix& factor, Index outers, Index depth,
                   Order target, Index lanes);

// Whether a problem is too large to stay in L2 from call to call.
inline bool exceeds_l2(const Shape& shape) {
  return shape.bytes() > double(shape.device.cpu.l2_bytes);
}
// Whether it multiplies by weights that were made small, and so is likely one of a model's many
// layers. They then come from memory however few they are, and the last layer has woken the
// threads.
bool is_layer(const Shape& shape);
// What reading a problem this large costs, as a share of reading as much from main memory.
double fetch_share(const Shape& shape);
// For one thread to bring in that many of its bytes.
double fetch_cycles(const Shape& shape, double bytes);
// The same for that many elements of a factor.
inline double fetch_cycles(const Shape& shape, const Matrix& factor, Index elements) {
  return fetch_cycles(shape, double(elements) * element_bytes(factor));
}

}  // namespace accy::matmul
